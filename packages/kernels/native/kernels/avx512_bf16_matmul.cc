#include "matmul.h"
#include "register_tiling.h"

namespace offramp {

void matmulAvx512Bf16(Workspace& workspace, const MatmulArgs& args) {
  matmul<RegisterTiling<Format::kBf16Pair>>(workspace, args);
}

}  // namespace offramp

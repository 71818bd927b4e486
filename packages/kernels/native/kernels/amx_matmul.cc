#include "amx_tiling.h"
#include "matmul.h"

namespace offramp {

void matmulAmx(Workspace& workspace, const MatmulArgs& args) { matmul<AmxTiling>(workspace, args); }

}  // namespace offramp

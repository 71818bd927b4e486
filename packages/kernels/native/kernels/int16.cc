// The 16-bit integer product, for one instruction set. The build names it through OFFRAMP_INT16_MATMUL.
#include "int16_pack.h"
#include "matmul.h"
#include "register_tiling.h"

namespace offramp {

const Matmul OFFRAMP_INT16_MATMUL = matmul<RegisterTiling<Int16Packer>>;

}  // namespace offramp

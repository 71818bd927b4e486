// The 8-bit integer product, for one instruction set. The build names it through OFFRAMP_INT8_MATMUL.
#include "int8_tiling.h"
#include "matmul.h"

namespace offramp {

const Matmul OFFRAMP_INT8_MATMUL = matmul<Int8Tiling>;

}  // namespace offramp

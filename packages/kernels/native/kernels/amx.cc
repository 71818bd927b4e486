// The kernels that run on Intel's tile unit.
#include "amx_attention.h"
#include "amx_tiling.h"
#include "matmul.h"

namespace offramp {

const ProductKernels kAmxKernels = {matmul<AmxTiling>, amxAttention, amxAttentionBackward};

}  // namespace offramp

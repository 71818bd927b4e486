// The kernels that run on Intel's tile unit.
#include "amx_tiling.h"
#include "bf16_attention.h"
#include "matmul.h"

namespace offramp {

const ProductKernels kAmxKernels = {matmul<AmxTiling>, bf16Attention<AmxUnit>, bf16AttentionBackward<AmxUnit>};

}  // namespace offramp

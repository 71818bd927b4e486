// The kernels that use AVX-512's bf16 dot product.
#include "bf16_attention.h"
#include "dot_product_unit.h"
#include "matmul.h"
#include "register_tiling.h"

namespace offramp {

const ProductKernels kAvx512Bf16Kernels = {matmul<RegisterTiling<FloatPacker<Format::kBf16Pair>>>,
                                           bf16Attention<DotProductUnit>, bf16AttentionBackward<DotProductUnit>};

}  // namespace offramp

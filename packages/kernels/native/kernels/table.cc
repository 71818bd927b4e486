// Every kernel, for one instruction set. The build compiles this file once for each, naming the table through
// OFFRAMP_KERNEL_TABLE. All else has internal linkage, so the builds cannot mix.
#include "activation.h"
#include "adamw.h"
#include "attention.h"
#include "dropout.h"
#include "matmul.h"
#include "norm.h"
#include "query_key_norm.h"
#include "register_tiling.h"
#include "rotary.h"
#include "rows.h"
#include "softmax_loss.h"
#include "sums.h"

namespace offramp {

const KernelTable OFFRAMP_KERNEL_TABLE = {
    {matmul<RegisterTiling<FloatPacker<Format::kFp32>>>, attention, attentionBackward},
    {matmul<RegisterTiling<FloatPacker<Format::kBf16>>>, attention, attentionBackward},
    {matmul<RegisterTiling<FloatPacker<Format::kFp16>>>, attention, attentionBackward},
    combine,
    sumOfSquares,
    narrow,
    widen,
    addColumnSums,
    gatherRows,
    scatterAddRows,
    norm,
    normBackward,
    activation,
    activationBackward,
    queryKeyNorm,
    queryKeyNormBackward,
    rotary,
    dropout,
    softmaxLoss,
    softmaxPart,
    softmaxPartGradient,
    softTargetLoss,
    adamw};

}  // namespace offramp

#pragma once

#include <cstdint>

#include "workspace.h"

// What the binding hands to kernels, after checking it. Matrices are dense and row-major; optional ones are null.
namespace offramp {

struct Factor {
  const float* data;
  int64_t stride;  // between the rows of the matrix as it is stored
  bool transposed;
  bool narrow = false;  // whether `data` is of bf16 numbers, as only a right factor's may be
};

// output [rows, columns] = scale * left · right + addendScale * addend + bias. `addend` may be `output`.
struct MatmulArgs {
  int64_t rows, columns, depth;
  Factor left;   // [rows, depth] once transposed
  Factor right;  // [depth, columns] once transposed
  float* output;
  int64_t outputStride;
  float scale;
  const float* addend;  // with the output's stride
  float addendScale;
  const float* bias;  // [columns]
  bool symmetric;     // promises that the output is, so that only half need be worked out
};

// output = firstScale * first + secondScale * second + offset. `output` may be either.
struct CombineArgs {
  int64_t count;
  float* output;
  const float* first;
  float firstScale;
  const float* second;  // optional
  float secondScale;
  float offset = 0;
};

// `values` is [rows, width], and row r belongs to row ids[r] of `table`.
struct RowsArgs {
  int64_t rows, width;
  const int32_t* ids;
  float* table;
  float* values;
};

struct NormArgs {
  int64_t rows, width;
  bool centred;
  float epsilon;
  const float* input;
  const float* gain;
};

struct NormGradients {
  const float* output;
  float* input;
  bool addToInput;
  float* gain;  // optional, added to
};

enum class ActivationKind { kGelu, kGeluTanh, kRelu, kSilu, kCount };

struct ActivationArgs {
  int64_t rows, width;  // of the output
  ActivationKind kind;
  bool gated;
  const float* input;  // [rows, width], or [rows, 2 * width] if gated
};

struct HeadShape {
  int64_t heads, kvHeads, headSize;
};

struct QueryKeyNormArgs {
  int64_t rows;
  HeadShape shape;
  float epsilon;
  const float* qkv;
  int64_t queryWidth, keyWidth;      // of what is normed as one: a head, or all the heads of that kind
  const float *queryGain, *keyGain;  // of those widths
};

struct RotaryArgs {
  int64_t rows, period;
  HeadShape shape;
  int64_t rotated;
  float* qkv;
  const float* angles;  // [period, rotated]
  bool inverse;
};

struct DropoutMask {
  uint32_t threshold;  // 0 keeps everything
  float keptScale;
  uint32_t rowKey, columnKey;
};

struct DropoutArgs {
  int64_t rows, width, groups;
  DropoutMask mask;
  const float* groupScales;  // [groups]
  const float* input;
  float* output;
};

struct AttentionArgs {
  int64_t sequences, length;
  HeadShape shape;
  const float* qkv;
  float scale;
  float* output;     // [sequences * length, heads * headSize]
  float* logSumExp;  // [sequences, heads, length]
  DropoutMask mask;
  uint32_t otherHeads;     // whose rows of the mask follow each sequence's own
  const int32_t* visible;  // [sequences * length, 4]: each query's keys, as visibleKeys gives them; null if causal

  DropoutMask maskOf(int64_t sequence) const {
    const uint32_t skipped = static_cast<uint32_t>(sequence * length) * otherHeads;
    return {mask.threshold, mask.keptScale, mask.rowKey + skipped, mask.columnKey};
  }
};

struct LogitArgs {
  int64_t rows, vocabulary, stride;
  float* logits;
  const int32_t* targets;  // negative where a row has none among these logits
};

// The logits are overwritten: with their gradient, unless `topTokens` is given.
struct SoftmaxLossArgs : LogitArgs {
  float* losses;
  int32_t* topTokens;
  float gradientScale;
  bool weightByConfidence;
};

// Both matrices are [rows, stride].
struct SoftTargetLossArgs {
  int64_t rows, vocabulary, stride;
  float* logits;  // overwritten with their gradient
  const float* targetLogits;
  float* losses;
  float gradientScale;
};

struct AdamWArgs {
  int64_t count;
  float *weight, *gradient, *mean, *variance;
  double step, learningRate, beta1, beta2, epsilon, weightDecay, gradientScale;
};

using Matmul = void (*)(Workspace&, const MatmulArgs&);

// The kernels that are made of matrix products, in one precision.
struct ProductKernels {
  Matmul matmul;
  void (*attention)(Workspace&, const AttentionArgs&);
  void (*attentionBackward)(Workspace&, const AttentionArgs&, const float* outputGradient, float* qkvGradient);
};

struct KernelTable {
  ProductKernels fp32;
  // Its matmul rounds both factors. Its attention may, and is always causal.
  ProductKernels bf16;
  // Its matmul rounds both factors, and its attention does not.
  ProductKernels fp16;
  void (*combine)(Workspace&, const CombineArgs&);
  double (*sumOfSquares)(Workspace&, const float* values, int64_t count);
  // To and from bf16.
  void (*narrow)(Workspace&, const float* values, int64_t count, uint16_t* narrowed);
  void (*widen)(Workspace&, const uint16_t* narrowed, int64_t count, float* values);
  void (*addColumnSums)(Workspace&, const float* values, int64_t rows, int64_t width, float* sums);
  void (*gatherRows)(Workspace&, const RowsArgs&);
  void (*scatterAddRows)(Workspace&, const RowsArgs&);
  void (*norm)(Workspace&, const NormArgs&, const float* bias, float* output);
  void (*normBackward)(Workspace&, const NormArgs&, const NormGradients&);
  void (*activation)(Workspace&, const ActivationArgs&, float* output);
  void (*activationBackward)(Workspace&, const ActivationArgs&, const float* outputGradient, float* inputGradient);
  void (*queryKeyNorm)(Workspace&, const QueryKeyNormArgs&, float* output);
  // Turns the output's gradient into that of `qkv`, in place. The gains' gradients are optional, and added to.
  void (*queryKeyNormBackward)(Workspace&, const QueryKeyNormArgs&, float* gradient, float* queryGainGradient,
                               float* keyGainGradient);
  void (*rotary)(Workspace&, const RotaryArgs&);
  void (*dropout)(Workspace&, const DropoutArgs&);
  void (*softmaxLoss)(Workspace&, const SoftmaxLossArgs&);
  // For a part of the vocabulary, whose softmax needs the other parts' sums.
  // Leaves exp(logit - peak), and writes [rows, 4]: the peak, the sum of those, the target's logit and the peak's
  // place.
  void (*softmaxPart)(Workspace&, const LogitArgs&, float* summaries);
  // Given [rows, 2]: multiplies each such row by the first number, and takes the second from its target.
  void (*softmaxPartGradient)(Workspace&, const LogitArgs&, const float* factors);
  void (*softTargetLoss)(Workspace&, const SoftTargetLossArgs&);
  void (*adamw)(Workspace&, const AdamWArgs&);
};

// kernels/table.cc, compiled once for each instruction set.
extern const KernelTable kBaselineKernels, kAvx2Kernels, kAvx512Kernels;

// kernels/int16.cc, likewise.
extern const Matmul kBaselineInt16, kAvx2Int16, kAvx2VnniInt16, kAvx512VnniInt16;

// kernels/int8.cc, for the sets that multiply bytes, and kernels/amx_int8.cc.
extern const Matmul kAvx2Int8, kAvx2VnniInt8, kAvx512VnniInt8, kNeonDotInt8, kAmxInt8;

// What replaces the AVX-512 table's bf16 kernels on CPUs that multiply bf16 numbers.
extern const ProductKernels kAvx512Bf16Kernels, kAmxKernels;

}  // namespace offramp

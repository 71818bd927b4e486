#pragma once

#include "../kernels/row_statistics.h"
#include "integer_dot.h"
#include "panels.h"

// A projection's input rows, normed and put in the form that its weights multiply.
namespace offramp {
namespace {

struct FloatInputs {
  float values[kBlock];

  ALWAYS_INLINE void set(const Block& block) {
    UNROLL for (int at = 0; at < kBlockVectors; at++) store(values + at * kLanes, block.vectors[at]);
  }
};

struct RoundedInputs {
  RoundedInput values[kBlock];
  float scale;
  int32_t correction;  // takes away what the weights' offset adds to the sum

  ALWAYS_INLINE void set(Block block) {
    typedef RoundedInput Narrow __attribute__((vector_size(sizeof(RoundedInput) * kLanes)));
    block.rotate();
    const float peak = block.largestMagnitude();
    // Below this, the inverse would overflow.
    const float inverse = peak < 1e-30f ? 0 : 127 / peak;
    Floats sums = {};
    UNROLL for (int at = 0; at < kBlockVectors; at++) {
      const Floats levels = nearestWhole(block.vectors[at] * inverse);
      const Narrow narrow = __builtin_convertvector(toInts(levels), Narrow);
      std::memcpy(values + at * kLanes, &narrow, sizeof narrow);
      sums += levels;
    }
    scale = peak * (1.0f / 127);
    correction = peak == peak ? static_cast<int32_t>(sumLanes(sums)) * -kWeightOffset : 0;
  }
};

// Writes `rows` rows, from `firstRow` on, as [blocks, rows].
template <typename Inputs>
void prepareInputs(const ProjectArgs& args, int64_t firstRow, int rows, Inputs* target) {
  const int64_t width = args.matrix.inputs;
  const float *gain = args.gain, *bias = args.normBias, *scales = args.matrix.inputScales;
  for (int row = 0; row < rows; row++) {
    const float* input = args.input + (firstRow + row) * width;
    const RowStatistics statistics = gain ? rowStatistics(input, width, args.centred, args.epsilon) : RowStatistics{};
    for (int64_t first = 0; first < width; first += kBlock) {
      Block block = {};
      block.forPresent(first, width, [&](Floats& vector, int64_t at, int count) ALWAYS_INLINE {
        vector = load(input + at, count);
        if (gain) {
          const Floats normed = (vector - statistics.mean) * statistics.inverseDeviation;
          vector = multiplyAdd(normed, load(gain + at, count), bias ? load(bias + at, count) : Floats{});
        }
        if (scales) vector *= load(scales + at, count);
      });
      target[first / kBlock * rows + row].set(block);
    }
  }
}

}  // namespace
}  // namespace offramp

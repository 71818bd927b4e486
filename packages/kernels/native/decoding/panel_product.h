#pragma once

#include <type_traits>

#include "inputs.h"
#include "prefetcher.h"

// A few rows times one panel. Each output is summed in the order of its inputs, however many rows there are.
namespace offramp {
namespace {

// As many as leave the sums in registers.
constexpr int kTileRows = kRegisters / 4;

template <WeightType Type>
using InputsFor = std::conditional_t<isInteger(Type), RoundedInputs, FloatInputs>;

// GCC would otherwise put off a block's products until after all of its prefetches, which then stall in a burst.
ALWAYS_INLINE inline void keepInOrder([[maybe_unused]] Ints& first, [[maybe_unused]] Ints& second) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(first), "+v"(second));
#endif
}

template <WeightType Type, int Rows>
void floatProduct(const float* weights, int64_t blocks, const FloatInputs* inputs, Prefetcher ahead, Floats* result) {
  constexpr int kVectors = Type == WeightType::kFp32 ? 2 : 1;
  UNROLL for (int at = 0; at < 2 * Rows; at++) result[at] = Floats{};
  for (int64_t block = 0; block < blocks; block++, inputs += Rows) {
    // Each block starts from zero, because one long sum would round three times as badly.
    Floats sums[Rows][2] = {};
    for (int first = 0; first < kBlock; first += 4) {
      UNROLL for (int step = 0; step < 4; step++, weights += kVectors * kLanes) {
        ahead.keepUp<kVectors>(step);
        const Floats low = kVectors == 2 ? load(weights) : widenBf16<0>(load(weights));
        const Floats high = kVectors == 2 ? load(weights + kLanes) : widenBf16<1>(load(weights));
        UNROLL for (int row = 0; row < Rows; row++) {
          const Floats input = splat(inputs[row].values[first + step]);
          sums[row][0] = multiplyAdd(low, input, sums[row][0]);
          sums[row][1] = multiplyAdd(high, input, sums[row][1]);
        }
      }
    }
    UNROLL for (int at = 0; at < 2 * Rows; at++) result[at] += sums[at / 2][at % 2];
  }
}

template <WeightType Type, int Rows>
void integerProduct(const float* weights, int64_t blocks, const RoundedInputs* inputs, Prefetcher ahead,
                    Floats* result) {
  constexpr int kVectors = Type == WeightType::kInt8 ? 2 : 1;
  UNROLL for (int at = 0; at < 2 * Rows; at++) result[at] = Floats{};
  for (int64_t block = 0; block < blocks; block++, inputs += Rows) {
    const Floats scales = load(weights);
    weights += kLanes;
    ahead.keepUp<1>(static_cast<int>(block & 3));
    Ints sums[Rows][2];
    UNROLL for (int row = 0; row < Rows; row++) sums[row][0] = sums[row][1] = Ints{} + inputs[row].correction;
    UNROLL for (int step = 0; step < kBlock / 4; step++, weights += kVectors * kLanes) {
      ahead.keepUp<kVectors>(step);
      const Words low = kVectors == 2 ? (Words)load(weights) : widenInt4<0>(load(weights));
      const Words high = kVectors == 2 ? (Words)load(weights + kLanes) : widenInt4<1>(load(weights));
      UNROLL for (int row = 0; row < Rows; row++) {
        sums[row][0] = addQuadProducts(sums[row][0], low, inputs[row].values + 4 * step);
        sums[row][1] = addQuadProducts(sums[row][1], high, inputs[row].values + 4 * step);
        keepInOrder(sums[row][0], sums[row][1]);
      }
    }
    UNROLL for (int at = 0; at < 2 * Rows; at++) {
      const Floats scale = (at % 2 ? widenBf16<1>(scales) : widenBf16<0>(scales)) * inputs[at / 2].scale;
      result[at] = multiplyAdd(__builtin_convertvector(sums[at / 2][at % 2], Floats), scale, result[at]);
    }
  }
}

// `result` is [rows, 2 halves].
template <WeightType Type, int Rows = kTileRows>
ALWAYS_INLINE inline void panelProduct(int rows, const float* weights, int64_t blocks, const InputsFor<Type>* inputs,
                                       Prefetcher ahead, Floats* result) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return panelProduct<Type, Rows - 1>(rows, weights, blocks, inputs, ahead, result);
  }
  if constexpr (isInteger(Type)) {
    integerProduct<Type, Rows>(weights, blocks, inputs, ahead, result);
  } else {
    floatProduct<Type, Rows>(weights, blocks, inputs, ahead, result);
  }
}

}  // namespace
}  // namespace offramp

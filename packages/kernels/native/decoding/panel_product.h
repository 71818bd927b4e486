#pragma once

#include "inputs.h"
#include "prefetcher.h"

// Unrolling these loops would gain little, and take users longer to compile.
#define ROLLED _Pragma("GCC unroll 1")

// A few rows times one panel. Each output is summed in the order of its inputs, however many rows there are.
// `width` is the number of inputs, `tile` is as `prepareInputs` wrote it, and `result` is [rows, 2 halves].
namespace offramp {
namespace {

template <MatrixType Type, int Rows>
void floatProduct(const float* weights, int64_t width, const void* tile, Prefetcher ahead, Floats* result) {
  constexpr int kVectors = Type == MatrixType::kFp32 ? 2 : 1;
  const FloatInputs* inputs = static_cast<const FloatInputs*>(tile);
  UNROLL for (int at = 0; at < 2 * Rows; at++) result[at] = Floats{};
  for (; width > 0; width -= kBlock, inputs += Rows) {
    // Each block starts from zero, because one long sum would round three times as badly.
    Floats sums[Rows][2] = {};
    for (int first = 0; first < kBlock; first += 4) {
      UNROLL for (int step = 0; step < 4; step++) {
        ahead.keepUp<4 * kVectors * sizeof(Floats), 4>(step);
        Floats low = load(weights), high = load(weights + (kVectors - 1) * kLanes);
        if constexpr (Type == MatrixType::kBf16) low = widenBf16<0>(low), high = widenBf16<1>(high);
        if constexpr (Type == MatrixType::kFp16) low = widenFp16(weights, 0), high = widenFp16(weights, 1);
        UNROLL for (int row = 0; row < Rows; row++) {
          const Floats input = splat(inputs[row].values[first + step]);
          sums[row][0] = multiplyAdd(low, input, sums[row][0]);
          sums[row][1] = multiplyAdd(high, input, sums[row][1]);
        }
        weights += kVectors * kLanes;
      }
    }
    UNROLL for (int at = 0; at < 2 * Rows; at++) result[at] += sums[at / 2][at % 2];
  }
}

// Adds one step of a unit, whose codes are of the type `Codes`, for the inputs from `first` on.
template <MatrixType Codes, int Run, int Rows, typename Inputs>
ALWAYS_INLINE inline void addStep(QuadSums<Run> (&sums)[Rows][2], int step, const float* codes, const Inputs* inputs,
                                  int first) {
  const Words low = bytesAt<Codes>(codes, step, 0), high = bytesAt<Codes>(codes, step, 1);
  UNROLL for (int row = 0; row < Rows; row++) {
    sums[row][0].add(step, low, inputs[row].values + first + 4 * step);
    sums[row][1].add(step, high, inputs[row].values + first + 4 * step);
  }
}

// Writes a unit's codes as bytes, in the layout of int8.
template <MatrixType Type>
ALWAYS_INLINE inline void unpackUnit(const float* codes, float* target) {
  UNROLL for (int step = 0; step < kUnitSteps; step++) {
    const Words low = bytesAt<Type>(codes, step, 0), high = bytesAt<Type>(codes, step, 1);
    store(target + step * kWordStride, (Floats)low);
    store(target + step * kWordStride + kLanes, (Floats)high);
  }
}

constexpr int kUnpackedUnitWords = kUnitSteps * kWordStride;

template <MatrixType Type, int Rows>
void rotatedProduct(const float* weights, int64_t width, const void* tile, Prefetcher ahead, Floats* result) {
  constexpr int kSpanWords = spanWords(formatOf(Type)), kUnitWords = unitWords(formatOf(Type));
  const RotatedInputs* inputs = static_cast<const RotatedInputs*>(tile);
  // One row leaves registers for its totals.
  Floats own[2];
  Floats* totals = Rows == 1 ? own : result;
  UNROLL for (int at = 0; at < 2 * Rows; at++) totals[at] = Floats{};
  for (; width > 0; width -= kBlock, inputs += Rows, weights += kSpanWords) {
    QuadSums<1> sums[Rows][2];
    UNROLL for (int row = 0; row < Rows; row++) {
      sums[row][0] = sums[row][1] = {Ints{} + inputs[row].correction, Words{}};
    }
    UNROLL for (int unit = 0; unit < 2; unit++) {
      UNROLL for (int step = 0; step < kUnitSteps; step++) {
        ahead.keepUp<kSpanWords * sizeof(float), 2 * kUnitSteps>(unit * kUnitSteps + step);
        addStep<Type>(sums, step, weights + kLanes + unit * kUnitWords, inputs, unit * kUnit);
      }
    }
    const Floats scales = load(weights);
    UNROLL for (int at = 0; at < 2 * Rows; at++) {
      const Floats scale = (at % 2 ? widenBf16<1>(scales) : widenBf16<0>(scales)) * inputs[at / 2].scale;
      totals[at] = multiplyAdd(__builtin_convertvector(sums[at / 2][at % 2].wide, Floats), scale, totals[at]);
    }
  }
  result[0] = totals[0], result[1] = totals[1];
}

// To the layout of int8.
template <MatrixType Type>
void unpackRotated(const float* weights, int64_t spans, float* target) {
  for (int64_t span = 0; span < spans; span++) {
    store(target, load(weights));
    weights += kLanes, target += kLanes;
    ROLLED for (int unit = 0; unit < 2; unit++, weights += unitWords(formatOf(Type)), target += kUnpackedUnitWords) {
      unpackUnit<Type>(weights, target);
    }
  }
}

}  // namespace
}  // namespace offramp

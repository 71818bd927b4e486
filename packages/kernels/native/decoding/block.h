#pragma once

#include "../kernels/simd.h"

// Weights and inputs are rounded to integers in blocks, with a scale for each.
namespace offramp {
namespace {

constexpr int kBlock = 64;
constexpr int kBlockVectors = kBlock / kLanes;

template <typename To, typename From>
ALWAYS_INLINE inline To bitsAs(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

ALWAYS_INLINE inline Floats nearestWhole(Floats values) { return (values + kRounder) - kRounder; }

// Of whole numbers. Unlike a conversion, it is defined for NaN.
ALWAYS_INLINE inline Ints toInts(Floats whole) { return (Ints)((Words)(whole + kRounder) - (Words)splat(kRounder)); }

// Each lane swapped with the one whose number differs in `Bit`.
template <int Bit, int... Lane>
ALWAYS_INLINE inline Floats swapLanes(Floats vector, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(vector, vector, (Lane ^ Bit)...);
#else
  return __builtin_shuffle(vector, Ints{(Lane ^ Bit)...});
#endif
}

// Replaces the vector with combine(vector, swapped, bit) for each bit of a lane's number.
template <int Bit = 1, typename Combine>
ALWAYS_INLINE inline Floats acrossLanes(Floats vector, Combine combine) {
  vector = combine(vector, swapLanes<Bit>(vector, kLaneSequence), Bit);
  if constexpr (2 * Bit < kLanes) return acrossLanes<2 * Bit>(vector, combine);
  return vector;
}

// Calls body(vector, index, count) for each vector of the block at `first` that lies in a row of `width` numbers.
template <typename Body>
ALWAYS_INLINE inline void forBlockVectors(int64_t first, int64_t width, Body body) {
  forVectors(smaller(kBlock, width - first),
             [&](int64_t at, int count) ALWAYS_INLINE { body(at / kLanes, first + at, count); });
}

struct Block {
  Floats vectors[kBlockVectors];

  // The Walsh-Hadamard transform, which keeps dot products and is its own inverse. It spreads an outlier over the
  // block, so that one large number no longer sets the rounding step of its neighbours.
  ALWAYS_INLINE void rotate() {
    UNROLL for (Floats& vector : vectors) {
      vector = acrossLanes(vector * 0.125f, [](Floats own, Floats other, int bit) ALWAYS_INLINE {
        return multiplyAdd(own, (kLaneNumbers & bit) == 0 ? splat(1) : splat(-1), other);
      });
    }
    UNROLL for (int round = 0; round < __builtin_ctz(kBlockVectors); round++) {
      UNROLL for (int at = 0; at < kBlockVectors; at++) {
        if (at >> round & 1) continue;
        const Floats a = vectors[at], b = vectors[at + (1 << round)];
        vectors[at] = a + b;
        vectors[at + (1 << round)] = a - b;
      }
    }
  }

  // Of a rotated block, in every lane. Any NaN has spread to all its numbers, and so shows here.
  // With `OfPairs`, the sum of each even lane and the next counts too.
  template <bool OfPairs = false>
  ALWAYS_INLINE Floats largestMagnitude() const {
    const auto magnitudeOf = [](Floats vector) ALWAYS_INLINE { return (Floats)((Words)vector & 0x7fffffff); };
    Floats peaks = {};
    UNROLL for (const Floats vector : vectors) {
      if (OfPairs) peaks = maximum(peaks, magnitudeOf(vector + swapLanes<1>(vector, kLaneSequence)));
      peaks = maximum(peaks, magnitudeOf(vector));
    }
    return acrossLanes(peaks, [](Floats own, Floats other, int) ALWAYS_INLINE { return maximum(own, other); });
  }
};

}  // namespace
}  // namespace offramp

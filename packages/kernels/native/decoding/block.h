#pragma once

#include "../kernels/simd.h"

// Weights and inputs are rounded to integers in blocks, with a scale for each.
namespace offramp {
namespace {

constexpr int kBlock = 64;
constexpr int kBlockVectors = kBlock / kLanes;

// Adding this leaves the nearest integer in the low bits of the significand.
constexpr float kRounder = 0x1.8p23f;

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

struct Block {
  Floats vectors[kBlockVectors];

  // Calls body(vector, index, count) for those that hold part of a row of `width` numbers, from `first` on.
  template <typename Body>
  ALWAYS_INLINE void forPresent(int64_t first, int64_t width, Body body) {
    if (first + kBlock <= width) {
      UNROLL for (int at = 0; at < kBlockVectors; at++) body(vectors[at], first + at * kLanes, kLanes);
      return;
    }
    Block partial = *this;
    for (int at = 0; first + at * kLanes < width; at++) {
      body(partial.vectors[at], first + at * kLanes, static_cast<int>(smaller(kLanes, width - first - at * kLanes)));
    }
    *this = partial;
  }

  // The Walsh-Hadamard transform, which keeps dot products and is its own inverse. It spreads an outlier over the
  // block, so that one large number no longer sets the rounding step of its neighbours.
  ALWAYS_INLINE void rotate() {
    UNROLL for (int round = 0; round < __builtin_ctz(kBlock); round++) {
      Block next;
      UNROLL for (int at = 0; at < kBlockVectors / 2; at++) {
        const Floats a = vectors[at], b = vectors[at + kBlockVectors / 2];
        next.vectors[2 * at] = zip<0>(a + b, a - b, kLaneSequence);
        next.vectors[2 * at + 1] = zip<1>(a + b, a - b, kLaneSequence);
      }
      UNROLL for (int at = 0; at < kBlockVectors; at++) vectors[at] = next.vectors[at];
    }
    UNROLL for (Floats& vector : vectors) vector *= 0.125f;
  }

  // NaN if any number is not finite, so that damage shows in the output.
  ALWAYS_INLINE float largestMagnitude() const {
    Floats peaks = {}, poison = {};
    UNROLL for (const Floats vector : vectors) {
      peaks = maximum(peaks, maximum(vector, -vector));
      poison += vector * 0.0f;
    }
    // Any outlier has reached every lane by now, and the maximum of NaNs is NaN.
    return maxLane(peaks + poison);
  }
};

}  // namespace
}  // namespace offramp

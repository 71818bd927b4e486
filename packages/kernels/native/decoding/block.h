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

ALWAYS_INLINE inline Floats magnitudeOf(Floats vector) { return (Floats)((Words)vector & 0x7fffffff); }

// Stores the low byte of each of `Count` lanes, which is a multiple of 32.
template <int Count>
ALWAYS_INLINE inline void storeLowBytes(void* target, const Words* words) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  UNROLL for (int at = 0; at < Count / 32; at++, words += 4) {
    const __m256i first = _mm256_packus_epi32((__m256i)(words[0] & 0xff), (__m256i)(words[1] & 0xff));
    const __m256i second = _mm256_packus_epi32((__m256i)(words[2] & 0xff), (__m256i)(words[3] & 0xff));
    const __m256i bytes =
        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second), (__m256i)Ints{0, 4, 1, 5, 2, 6, 3, 7});
    std::memcpy(static_cast<char*>(target) + 32 * at, &bytes, sizeof bytes);
  }
#else
  typedef uint8_t Narrow __attribute__((vector_size(kLanes)));
  UNROLL for (int at = 0; at < Count / kLanes; at++) {
    const Narrow bytes = __builtin_convertvector(words[at], Narrow);
    std::memcpy(static_cast<char*>(target) + kLanes * at, &bytes, sizeof bytes);
  }
#endif
}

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
  // It is in Sylvester's order. With `MakesPairs` the halves of that are swapped, and the first is then negated.
  template <bool MakesPairs = false>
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
        const bool makesPairs = MakesPairs && 2 << round == kBlockVectors;
        vectors[at] = makesPairs ? b - a : a + b;
        vectors[at + (1 << round)] = makesPairs ? a + b : a - b;
      }
    }
  }

  // Of a rotated block, in every lane. Any NaN has spread to all its numbers, and so shows here.
  // With `OfPairs`, the sum of each two numbers that lie half a block apart counts too. So do any `peaks` given.
  template <bool OfPairs = false>
  ALWAYS_INLINE Floats largestMagnitude(Floats peaks = Floats{}) const {
    UNROLL for (int at = 0; at < kBlockVectors / 2; at++) {
      const Floats first = vectors[at], second = vectors[at + kBlockVectors / 2];
      if (OfPairs) peaks = maximum(peaks, magnitudeOf(first + second));
      peaks = maximum(peaks, maximum(magnitudeOf(first), magnitudeOf(second)));
    }
    return acrossLanes(peaks, [](Floats own, Floats other, int) ALWAYS_INLINE { return maximum(own, other); });
  }
};

}  // namespace
}  // namespace offramp

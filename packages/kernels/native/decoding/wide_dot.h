#pragma once

#include "../kernels/pair_products.h"
#include "block.h"

// Adds, in each lane, the products of four bytes with four 16-bit factors. Sums are exact, so their order is free.
namespace offramp {
namespace {

// As large as a factor can be and still split into two signed bytes.
constexpr int kLargestFactor = 127 * 257;

// Which byte of a lane meets each of the four factors. It is the order in which masks and shifts widen them.
constexpr int byteOfFactor(int64_t index) { return static_cast<int>((index & 1) * 2 + (index >> 1 & 1)); }

// Two sums, so that one product need not wait for the other.
struct WideSums {
  Ints first, second;
};

#if defined(__ARM_FEATURE_DOTPROD)
// What is added to a stored byte.
constexpr int kByteOffset = 0;

// Each four factors become their four low bytes and then their four high ones.
ALWAYS_INLINE inline void storeFactors(int16_t* target, Ints levels) {
  const uint8x8_t bytes = (uint8x8_t)(vmovn_s32((int32x4_t)(levels + 128)) ^ 0x80);
  vst1_s16(target, (int16x4_t)vtbl1_u8(bytes, uint8x8_t{0, 4, 2, 6, 1, 5, 3, 7}));
}

template <bool Apart>
ALWAYS_INLINE inline void addWideProducts(WideSums& sums, Words bytes, const int16_t* factors) {
  const int8x8_t both = (int8x8_t)vld1_s16(factors);
  sums.first = (Ints)vdotq_lane_s32((int32x4_t)sums.first, (int8x16_t)bytes, both, 0);
  sums.second = (Ints)vdotq_lane_s32((int32x4_t)sums.second, (int8x16_t)bytes, both, 1);
}

ALWAYS_INLINE inline Words totalOf(WideSums sums) { return (Words)sums.first + ((Words)sums.second << 8); }
#else
constexpr int kByteOffset = 128;

ALWAYS_INLINE inline void storeFactors(int16_t* target, Ints levels) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const __m128i narrow =
      _mm_packs_epi32(_mm256_castsi256_si128((__m256i)levels), _mm256_extracti128_si256((__m256i)levels, 1));
#else
  typedef int16_t Narrow __attribute__((vector_size(2 * kLanes)));
  const Narrow narrow = __builtin_convertvector(levels, Narrow);
#endif
  std::memcpy(target, &narrow, sizeof narrow);
}

// Unless `Apart`, it uses only the first sum, which spares registers.
template <bool Apart>
ALWAYS_INLINE inline void addWideProducts(WideSums& sums, Words bytes, const int16_t* factors) {
  typedef uint16_t Pairs __attribute__((vector_size(4 * kLanes)));
  Ints& second = Apart ? sums.second : sums.first;
  sums.first = addPairProducts(sums.first, bytes & 0x00ff00ff, (Words)splatWord(factors));
  second = addPairProducts(second, (Words)((Pairs)bytes >> 8), (Words)splatWord(factors + 2));
}

ALWAYS_INLINE inline Words totalOf(WideSums sums) { return (Words)sums.first + (Words)sums.second; }
#endif

// Rounds `length` numbers, a whole number of vectors, to factors. Gives what the bytes' offset adds to their sum.
ALWAYS_INLINE inline uint32_t roundToFactors(const float* values, int64_t length, float inverse, int16_t* target) {
  Words sums = {};
  for (int64_t at = 0; at < length; at += kLanes) {
    const Ints levels = toInts(load(values + at) * inverse);
    storeFactors(target + at, levels);
    sums += (Words)levels;
  }
  const auto add = [](Floats own, Floats other, int) ALWAYS_INLINE { return (Floats)((Words)own + (Words)other); };
  return ((Words)acrossLanes((Floats)sums, add))[0] * kByteOffset;
}

}  // namespace
}  // namespace offramp

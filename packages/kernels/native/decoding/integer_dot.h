#pragma once

#include "block.h"

// Adds, in each lane, the products of four unsigned weight bytes with four signed inputs. Sums are exact.
namespace offramp {
namespace {

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
using RoundedInput = int8_t;

// Which byte of a lane holds the weight for each of the four inputs.
constexpr int kByteOfInput[] = {0, 1, 2, 3};

struct WeightQuads {
  Words bytes;

  ALWAYS_INLINE Ints addProducts(Ints sums, const RoundedInput* inputs) const {
    int32_t quad;
    std::memcpy(&quad, inputs, sizeof quad);
#if defined(__AVX512VNNI__)
    return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)bytes, _mm512_set1_epi32(quad));
#else
    return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)bytes, _mm256_set1_epi32(quad));
#endif
  }
};
#else
// The older byte multiplication saturates, so this widens both sides to 16 bits.
using RoundedInput = int16_t;

constexpr int kByteOfInput[] = {0, 2, 1, 3};

ALWAYS_INLINE inline Ints pairProducts(Words weights, const RoundedInput* inputs) {
  [[maybe_unused]] int32_t pair;
  std::memcpy(&pair, inputs, sizeof pair);
#if defined(__AVX2__)
  return (Ints)_mm256_madd_epi16((__m256i)weights, _mm256_set1_epi32(pair));
#elif defined(__SSE2__)
  return (Ints)_mm_madd_epi16((__m128i)weights, _mm_set1_epi32(pair));
#else
  return (Ints)(weights & 0xffff) * int32_t{inputs[0]} + (Ints)(weights >> 16) * int32_t{inputs[1]};
#endif
}

struct WeightQuads {
  Words bytes;

  ALWAYS_INLINE Ints addProducts(Ints sums, const RoundedInput* inputs) const {
    return sums + (pairProducts(bytes & 0x00ff00ff, inputs) + pairProducts(bytes >> 8 & 0x00ff00ff, inputs + 2));
  }
};
#endif

}  // namespace
}  // namespace offramp

#pragma once

#include "../kernels/pair_products.h"
#include "block.h"

// Adds, in each lane, the products of four weight bytes with four signed inputs. Sums are exact.
namespace offramp {
namespace {

// What is added to a stored weight. x86 multiplies unsigned bytes by signed ones, and Arm signed by signed.
#if defined(__ARM_FEATURE_DOTPROD)
constexpr int kWeightOffset = 0;
#else
constexpr int kWeightOffset = 128;
#endif

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
using RoundedInput = int8_t;

// Which byte of a lane holds the weight for each of the four inputs.
constexpr int kByteOfInput[] = {0, 1, 2, 3};

ALWAYS_INLINE inline Ints addQuadProducts(Ints sums, Words weights, const RoundedInput* inputs) {
  const Floats quad = splatWord(inputs);
#if defined(__AVX512VNNI__)
  return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)quad);
#elif defined(__AVXVNNI__)
  return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)weights, (__m256i)quad);
#elif defined(__AVX2__)
  return addPairProducts(sums, (Words)_mm256_maddubs_epi16((__m256i)weights, (__m256i)quad), Words{} + 0x10001);
#else
  return (Ints)vdotq_s32((int32x4_t)sums, (int8x16_t)weights, (int8x16_t)quad);
#endif
}
#else
// With no byte multiplication, both sides are widened to 16 bits.
using RoundedInput = int16_t;

constexpr int kByteOfInput[] = {0, 2, 1, 3};

ALWAYS_INLINE inline Ints addQuadProducts(Ints sums, Words weights, const RoundedInput* inputs) {
  sums = addPairProducts(sums, weights & 0x00ff00ff, (Words)splatWord(inputs));
  return addPairProducts(sums, weights >> 8 & 0x00ff00ff, (Words)splatWord(inputs + 2));
}
#endif

}  // namespace
}  // namespace offramp

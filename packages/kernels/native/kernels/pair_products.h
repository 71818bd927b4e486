#pragma once

#include "simd.h"

namespace offramp {
namespace {

// Each word is two signed 16-bit numbers. Adds both products to the lane's sum, which wraps around.
ALWAYS_INLINE inline Ints addPairProducts(Ints sums, Words left, Words right) {
#if defined(__AVX512VNNI__)
  return (Ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)left, (__m512i)right);
#elif defined(__AVXVNNI__)
  return (Ints)_mm256_dpwssd_avx_epi32((__m256i)sums, (__m256i)left, (__m256i)right);
#else
#if defined(__AVX512F__)
  const Words products = (Words)_mm512_madd_epi16((__m512i)left, (__m512i)right);
#elif defined(__AVX2__)
  const Words products = (Words)_mm256_madd_epi16((__m256i)left, (__m256i)right);
#elif defined(__SSE2__)
  const Words products = (Words)_mm_madd_epi16((__m128i)left, (__m128i)right);
#elif defined(__aarch64__)
  const int16x8_t a = (int16x8_t)left, b = (int16x8_t)right;
  const Words products = (Words)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
  const Words products = (Words)(((Ints)(left << 16) >> 16) * ((Ints)(right << 16) >> 16)) +
                         (Words)(((Ints)left >> 16) * ((Ints)right >> 16));
#endif
  sums = (Ints)((Words)sums + products);
#if defined(__x86_64__)
  // Compilers would otherwise regroup a loop's additions, and run out of registers.
  asm("" : "+x"(sums));
#endif
  return sums;
#endif
}

}  // namespace
}  // namespace offramp

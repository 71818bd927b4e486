#pragma once

#include "../kernels/pair_products.h"
#include "block.h"

// Adds, in each lane, the products of four weight bytes with four signed inputs. Sums are exact.
namespace offramp {
namespace {

// AVX2's byte multiplication adds two products in 16 bits, and saturates. A second instruction, as slow as the first,
// adds two of those in 32. Each kind of weight lives with that in its own way:
//   int8       The sum of a pair of inputs also fits in a byte, which makes their rounding step about 1.3 times as
//              large. A pair lies half a block apart, so that in a block which is half padding the two cancel.
//   narrower   Several steps are added in 16 bits, and widened once. For the rotated grids that is a whole block, and
//              with levels of six bits it too makes the inputs' step about 1.3 times as large.
//   GGUF's 8   Inputs take their weights' signs.
#if defined(__AVX2__) && !defined(__AVX512VNNI__) && !defined(__AVXVNNI__)
#define OFFRAMP_ADDS_IN_SHORTS
constexpr bool kAddsInShorts = true;
#else
constexpr bool kAddsInShorts = false;
#endif

// What is added to a weight of eight bits. x86 multiplies unsigned bytes by signed ones, and Arm signed by signed.
#if defined(__ARM_FEATURE_DOTPROD)
constexpr int kWeightOffset = 0;
#else
constexpr int kWeightOffset = 128;
#endif

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
using RoundedInput = int8_t;

// Puts the weights for four inputs in the bytes that are multiplied by them, or back.
constexpr uint32_t arranged(uint32_t quad) { return quad; }

#if !defined(OFFRAMP_ADDS_IN_SHORTS)
ALWAYS_INLINE inline Ints addQuadProducts(Ints sums, Words weights, const RoundedInput* inputs) {
  const Floats quad = splatWord(inputs);
#if defined(__AVX512VNNI__)
  return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)quad);
#elif defined(__AVXVNNI__)
  return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)weights, (__m256i)quad);
#else
  return (Ints)vdotq_s32((int32x4_t)sums, (int8x16_t)weights, (int8x16_t)quad);
#endif
}
#endif
#else
// With no byte multiplication, both sides are widened to 16 bits.
using RoundedInput = int16_t;

constexpr uint32_t arranged(uint32_t quad) {
  return (quad & 0xff0000ff) | (quad << 8 & 0xff0000) | (quad >> 8 & 0xff00);
}

ALWAYS_INLINE inline Ints addQuadProducts(Ints sums, Words weights, const RoundedInput* inputs) {
  sums = addPairProducts(sums, weights & 0x00ff00ff, (Words)splatWord(inputs));
  return addPairProducts(sums, weights >> 8 & 0x00ff00ff, (Words)splatWord(inputs + 2));
}
#endif

// One vector's sums, which take `Run` steps at a time in 16 bits where that pays. A run of 0 is for signed weights.
template <int Run>
struct QuadSums {
  Ints wide;
  Words shorts;  // what a run starts from, and then its sums, which may wrap around on the way

  ALWAYS_INLINE void add([[maybe_unused]] int step, Words weights, const RoundedInput* inputs) {
#if defined(OFFRAMP_ADDS_IN_SHORTS)
    const __m256i own = (__m256i)weights, quad = (__m256i)splatWord(inputs);
    const __m256i pairs = Run == 0 ? _mm256_maddubs_epi16(_mm256_abs_epi8(own), _mm256_sign_epi8(quad, own))
                                   : _mm256_maddubs_epi16(own, quad);
    shorts = (Words)_mm256_add_epi16((__m256i)shorts, pairs);
    if (Run > 1 && (step + 1) % larger(Run, 1) != 0) return keepInOrder(shorts);
    wide = addPairProducts(wide, shorts, Words{} + 0x10001);
    shorts = Words{};
#else
    wide = addQuadProducts(wide, weights, inputs);
#endif
    keepInOrder(wide);
  }

  // GCC would otherwise put off a block's products until after all of its prefetches, which then stall in a burst.
  template <typename Vector>
  ALWAYS_INLINE static void keepInOrder([[maybe_unused]] Vector& sums) {
#if defined(__x86_64__)
    asm volatile("" : "+v"(sums));
#endif
  }
};

}  // namespace
}  // namespace offramp

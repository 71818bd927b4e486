#pragma once

#include "block.h"

// The two kinds of floating-point number that a KV cache holds.
namespace offramp {
namespace {

using Half = uint16_t;
constexpr uint32_t kHalfNan = 0x7e00;
typedef Half Halves __attribute__((vector_size(2 * kLanes)));

ALWAYS_INLINE inline Floats loadCached(const float* source) { return load(source); }

ALWAYS_INLINE inline Floats loadCached(const Half* source) {
  Halves halves;
  std::memcpy(&halves, source, sizeof halves);
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, (__m256i)halves);
#elif defined(__F16C__)
  return _mm256_cvtph_ps((__m128i)halves);
#else
  // What `storeCached` writes is never subnormal, so only the exponent's bias differs.
  const Words bits = __builtin_convertvector(halves, Words), magnitude = bits & 0x7fff;
  const Words widened = (bits & 0x8000) << 16 | ((magnitude << 13) + (112 << 23));
  return magnitude == 0 ? Floats{} : magnitude == kHalfNan ? splat(NAN) : (Floats)widened;
#endif
}

ALWAYS_INLINE inline void storeCached(float* target, Floats values) { store(target, values); }

// Rounds to the nearest finite and normal fp16 number, or to zero. NaN stays.
ALWAYS_INLINE inline void storeCached(Half* target, Floats values) {
  const Floats magnitude = maximum(values, -values);
  const Words bits = (Words)(magnitude < 65504.0f ? magnitude : splat(65504));
  const Words rounded = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  const Words narrowed = magnitude < 0x1p-14f ? Words{} : rounded | ((Words)values >> 16 & 0x8000);
  const Halves halves = __builtin_convertvector(values == values ? narrowed : Words{} + kHalfNan, Halves);
  std::memcpy(target, &halves, sizeof halves);
}

}  // namespace
}  // namespace offramp

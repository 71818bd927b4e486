#pragma once

#include "block.h"

// bf16 and fp16, in which weights and their scales are stored. Both are rounded to the nearest, with ties to even.
namespace offramp {
namespace {

inline uint16_t toBf16(float value) {
  const uint32_t bits = bitsAs<uint32_t>(value);
  return value != value ? 0x7fc0 : static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float fromBf16(uint16_t bits) { return bitsAs<float>(uint32_t{bits} << 16); }

// Of the low or the high 16 bits of each lane.
template <int Half>
ALWAYS_INLINE inline Floats widenBf16(Floats pairs) {
  return (Floats)(Half == 0 ? (Words)pairs << 16 : (Words)pairs & 0xffff0000);
}

inline uint16_t toFp16(float value) {
  const uint32_t sign = bitsAs<uint32_t>(value) >> 16 & 0x8000, bits = bitsAs<uint32_t>(value) & 0x7fffffff;
  const float magnitude = bitsAs<float>(bits);
  if (!(magnitude < 65520)) return value != value ? 0x7e00 : sign | 0x7c00;
  if (magnitude < 0x1p-14f) return sign | (bitsAs<uint32_t>(magnitude * 0x1p24f + kRounder) & 0x7ff);
  return sign | (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
}

// Of the first or the second half of a vector. Subnormal numbers count: the scales of K-quants often are.
ALWAYS_INLINE inline Floats widenFp16(const float* vector, int half) {
  typedef uint16_t Narrow __attribute__((vector_size(2 * kLanes)));
  Narrow narrow;
  std::memcpy(&narrow, vector + half * kLanes / 2, sizeof narrow);
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, (__m256i)narrow);
#elif defined(__F16C__)
  return _mm256_cvtph_ps((__m128i)narrow);
#elif defined(__aarch64__)
  return vcvt_f32_f16((float16x4_t)narrow);
#else
  const Ints bits = __builtin_convertvector(narrow, Ints), magnitude = bits & 0x7fff;
  const Ints normal = (magnitude << 13) + (112 << 23) + ((magnitude >= 0x7c00) & 112 << 23);
  const Ints subnormal = (Ints)(__builtin_convertvector(magnitude, Floats) * 0x1p-24f);
  return (Floats)((Words)(magnitude < 0x400 ? subnormal : normal) | (Words)(bits & 0x8000) << 16);
#endif
}

}  // namespace
}  // namespace offramp

#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define ALWAYS_INLINE __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

// Vectors as wide as the instruction set being compiled for, and the few operations that need its intrinsics.
namespace offramp {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Words __attribute__((vector_size(4 * kLanes)));

constexpr auto kLaneSequence = std::make_integer_sequence<int, kLanes>();

constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
constexpr int64_t divideUp(int64_t count, int64_t size) { return (count + size - 1) / size; }
constexpr int64_t roundUp(int64_t count, int64_t size) { return divideUp(count, size) * size; }

// Adding this leaves the nearest integer in the low bits of the significand.
constexpr float kRounder = 0x1.8p23f;

template <int... Lane>
constexpr Ints laneNumbers(std::integer_sequence<int, Lane...>) {
  return Ints{Lane...};
}
constexpr Ints kLaneNumbers = laneNumbers(kLaneSequence);

// Subtracting zero changes no value, not even -0, so this compiles to a plain broadcast.
ALWAYS_INLINE inline Floats splat(float value) { return value - Floats{}; }

// For a word that may not be a number, and whose bits arithmetic could therefore change.
ALWAYS_INLINE inline Floats splatWord(const void* source) {
  uint32_t word;
  std::memcpy(&word, source, sizeof word);
  return (Floats)(Words{} + word);
}

// The first `count` lanes, and zeros in the rest. Memory past them is not touched.
ALWAYS_INLINE inline Floats load(const float* source, int count = kLanes) {
  Floats vector = {};
  if (count == kLanes) {
    std::memcpy(&vector, source, sizeof vector);
    return vector;
  }
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << count) - 1, source);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(source, (__m256i)(kLaneNumbers < count));
#else
  for (int lane = 0; lane < count; lane++) vector[lane] = source[lane];
  return vector;
#endif
}

ALWAYS_INLINE inline void store(float* target, Floats vector, int count = kLanes) {
  if (count == kLanes) {
    std::memcpy(target, &vector, sizeof vector);
    return;
  }
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(target, (1u << count) - 1, vector);
#else
  for (int lane = 0; lane < count; lane++) target[lane] = vector[lane];
#endif
}

// For loops that stream through arrays in the outer caches or in memory, which the hardware fetches too late.
constexpr int64_t kStreamDistance = 1024;

ALWAYS_INLINE inline Floats streamLoad(const float* source, int count) {
  __builtin_prefetch(source + kStreamDistance);
  return load(source, count);
}

ALWAYS_INLINE inline void streamStore(float* target, Floats vector, int count) {
  __builtin_prefetch(target + kStreamDistance, 1);
  store(target, vector, count);
}

// `vector` in the first `count` lanes, and `filler` in the rest.
ALWAYS_INLINE inline Floats keepLanes(Floats vector, int count, float filler = 0) {
  return count == kLanes ? vector : kLaneNumbers < count ? vector : splat(filler);
}

// Calls body(index, count) over `length` numbers. Inlined twice, so that full vectors pay nothing for the last one.
template <typename Body>
ALWAYS_INLINE inline void forVectors(int64_t length, Body body) {
  int64_t index = 0;
  for (; index + kLanes <= length; index += kLanes) body(index, kLanes);
  if (index < length) body(index, static_cast<int>(length - index));
}

// a * b + c. The build forbids the compiler to fuse on its own, so that every copy of a loop rounds alike.
ALWAYS_INLINE inline Floats multiplyAdd(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

ALWAYS_INLINE inline Floats maximum(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, a, b);
#else
  return a > b ? a : b;
#endif
}

ALWAYS_INLINE inline Floats squareRoot(Floats vector) {
  UNROLL for (int lane = 0; lane < kLanes; lane++) vector[lane] = __builtin_sqrtf(vector[lane]);
  return vector;
}

// Lanes of `a` and `b` in turn, from their first halves or their second.
template <int Half, int... Lane>
ALWAYS_INLINE inline Floats zip(Floats a, Floats b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (Half * kLanes / 2 + Lane / 2 + Lane % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, Ints{(Half * kLanes / 2 + Lane / 2 + Lane % 2 * kLanes)...});
#endif
}

// Each round of zips rotates the bits of an element's (row, lane) index by one, so log2(lanes) rounds swap the two.
ALWAYS_INLINE inline void transpose(Floats (&rows)[kLanes]) {
  UNROLL for (int round = 0; round < __builtin_ctz(kLanes); round++) {
    Floats zipped[kLanes];
    UNROLL for (int row = 0; row < kLanes / 2; row++) {
      zipped[2 * row] = zip<0>(rows[row], rows[row + kLanes / 2], kLaneSequence);
      zipped[2 * row + 1] = zip<1>(rows[row], rows[row + kLanes / 2], kLaneSequence);
    }
    UNROLL for (int row = 0; row < kLanes; row++) rows[row] = zipped[row];
  }
}

template <typename Combine>
ALWAYS_INLINE inline float reduceLanes(Floats vector, Combine combine) {
  UNROLL for (int round = 0; round < __builtin_ctz(kLanes); round++) {
    vector = combine(zip<0>(vector, vector, kLaneSequence), zip<1>(vector, vector, kLaneSequence));
  }
  return vector[0];
}

ALWAYS_INLINE inline float sumLanes(Floats vector) {
  return reduceLanes(vector, [](Floats a, Floats b) { return a + b; });
}

ALWAYS_INLINE inline float dot(const float* first, const float* second, int64_t length) {
  Floats sums = {};
  forVectors(length, [&](int64_t index, int count) ALWAYS_INLINE {
    sums = multiplyAdd(load(first + index, count), load(second + index, count), sums);
  });
  return sumLanes(sums);
}

ALWAYS_INLINE inline float maxLane(Floats vector) {
  return reduceLanes(vector, [](Floats a, Floats b) { return maximum(a, b); });
}

}  // namespace
}  // namespace offramp

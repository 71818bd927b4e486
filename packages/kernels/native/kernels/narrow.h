#pragma once

#include "pack.h"
#include "parallel.h"

// Numbers that are stored as bf16, for their memory's sake, and worked on as fp32.
namespace offramp {
namespace {

typedef uint16_t NarrowLanes __attribute__((vector_size(2 * kLanes)));

ALWAYS_INLINE inline void widenRun(const uint16_t* source, float* target, int64_t length) {
  forVectors(length, [&](int64_t index, int count) ALWAYS_INLINE {
    NarrowLanes narrow = {};
    std::memcpy(&narrow, source + index, count * sizeof *source);
#if defined(__AVX2__) && !defined(__AVX512F__)
    // GCC would widen the halves apart.
    const Words wide = (Words)_mm256_cvtepu16_epi32((__m128i)narrow);
#else
    const Words wide = __builtin_convertvector(narrow, Words);
#endif
    store(target + index, (Floats)(wide << 16), count);
  });
}

ALWAYS_INLINE inline void narrowRun(const float* source, uint16_t* target, int64_t length) {
  forVectors(length, [&](int64_t index, int count) ALWAYS_INLINE {
    const Words rounded = (Words)roundTo<Format::kBf16>(load(source + index, count));
#if defined(__AVX2__) && !defined(__AVX512F__)
    const __m256i low = (__m256i)(rounded >> 16);
    const __m128i narrow = _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
#else
    const NarrowLanes narrow = __builtin_convertvector(rounded >> 16, NarrowLanes);
#endif
    std::memcpy(target + index, &narrow, count * sizeof *target);
  });
}

inline void narrow(Workspace& workspace, const float* values, int64_t length, uint16_t* narrowed) {
  parallelRuns(workspace, length, kTaskFloats,
               [=](int64_t first, int64_t count) { narrowRun(values + first, narrowed + first, count); });
}

inline void widen(Workspace& workspace, const uint16_t* narrowed, int64_t length, float* values) {
  parallelRuns(workspace, length, kTaskFloats,
               [=](int64_t first, int64_t count) { widenRun(narrowed + first, values + first, count); });
}

// An fp32 copy of a narrow operand in `scratch`, which has a cache line to spare for each of its runs.
inline Operand widened(const Operand operand, float* scratch) {
  const int64_t runs = operand.alongDepth ? operand.lines : operand.depth;
  const int64_t length = operand.alongDepth ? operand.depth : operand.lines;
  const int64_t stride = operand.alongDepth ? length + kLineFloats : length;
  const uint16_t* source = reinterpret_cast<const uint16_t*>(operand.data);
  for (int64_t run = 0; run < runs; run++, source += operand.stride) {
    if (!operand.alongDepth) __builtin_prefetch(source + 16 * operand.stride + length - 1);
    widenRun(source, scratch + run * stride, length);
  }
  return {scratch, stride, operand.alongDepth, operand.lines, operand.depth};
}

}  // namespace
}  // namespace offramp

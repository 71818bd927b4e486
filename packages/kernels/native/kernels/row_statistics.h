#pragma once

#include "simd.h"

namespace offramp {
namespace {

struct RowStatistics {
  float mean, inverseDeviation;
};

// The backward pass works these out again, which costs less than fetching stored ones.
ALWAYS_INLINE inline RowStatistics rowStatistics(const float* row, int64_t width, bool centred, float epsilon) {
  float mean = 0;
  if (centred) {
    Floats sums = {};
    forVectors(width, [&](int64_t index, int count) ALWAYS_INLINE { sums += load(row + index, count); });
    mean = sumLanes(sums) / width;
  }
  Floats squares = {};
  forVectors(width, [&](int64_t index, int count) ALWAYS_INLINE {
    const Floats deviations = keepLanes(streamLoad(row + index, count) - mean, count);
    squares = multiplyAdd(deviations, deviations, squares);
  });
  return {mean, 1 / __builtin_sqrtf(sumLanes(squares) / width + epsilon)};
}

}  // namespace
}  // namespace offramp

#pragma once

#include "simd.h"

namespace offramp {
namespace {

// e^x within about 2 units in the last place. Zero below -87, e^88 above 88, and NaN for NaN.
ALWAYS_INLINE inline Floats exponential(Floats x) {
  // ln 2 in two parts, the first so short that its product with a small integer is exact.
  constexpr float kLn2High = 0x1.63p-1f, kLn2Low = static_cast<float>(0.6931471805599453 - kLn2High);
  const Floats capped = 88.0f < x ? splat(88) : x;
  const Floats shifted = multiplyAdd(capped, splat(1.4426950408889634f), splat(kRounder));
  const Floats power = shifted - kRounder;
  const Floats rest = multiplyAdd(power, splat(-kLn2Low), multiplyAdd(power, splat(-kLn2High), capped));
  constexpr float kTaylor[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 1.0f / 2, 1, 1};
  Floats series = splat(1.0f / 720);
  UNROLL for (const float coefficient : kTaylor) series = multiplyAdd(series, rest, splat(coefficient));
  const Floats twoToPower = (Floats)(((Words)shifted + 127) << 23);
  return x < -87.0f ? Floats{} : series * twoToPower;
}

ALWAYS_INLINE inline float rowPeak(const float* row, int64_t length) {
  Floats peaks = splat(-INFINITY);
  // Four vectors at a time, because each maximum would otherwise wait for the last.
  for (; length >= 4 * kLanes; length -= 4 * kLanes, row += 4 * kLanes) {
    peaks = maximum(peaks, maximum(maximum(load(row), load(row + kLanes)),
                                   maximum(load(row + 2 * kLanes), load(row + 3 * kLanes))));
  }
  forVectors(length, [&](int64_t index, int count) ALWAYS_INLINE {
    peaks = maximum(peaks, keepLanes(load(row + index, count), count, -INFINITY));
  });
  return maxLane(peaks);
}

ALWAYS_INLINE inline void scaleRow(float* row, int64_t length, float factor) {
  forVectors(length, [&](int64_t index, int count)
                         ALWAYS_INLINE { store(row + index, load(row + index, count) * factor, count); });
}

}  // namespace
}  // namespace offramp

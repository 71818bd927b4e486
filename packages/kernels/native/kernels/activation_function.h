#pragma once

#include "../kernel_table.h"
#include "exponential.h"

namespace offramp {
namespace {

struct Activated {
  Floats value, slope;
};

// x * sigmoid(u), and its slope given that of u.
ALWAYS_INLINE inline Activated sigmoidWeighted(Floats x, Floats u, Floats uSlope) {
  const Floats sigmoid = 1.0f / (1.0f + exponential(-u)), value = x * sigmoid;
  return {value, multiplyAdd(value * (1.0f - sigmoid), uSlope, sigmoid)};
}

template <ActivationKind Kind>
ALWAYS_INLINE inline Activated activate(Floats x) {
  if constexpr (Kind == ActivationKind::kRelu) {
    return {x < 0.0f ? Floats{} : x, x > 0.0f ? splat(1) : Floats{}};
  } else if constexpr (Kind == ActivationKind::kSilu) {
    return sigmoidWeighted(x, x, splat(1));
  } else if constexpr (Kind == ActivationKind::kGeluTanh) {
    // (1 + tanh z) / 2 = sigmoid(2z), with z = √(2/π) (x + 0.044715 x³).
    constexpr float kLinear = 2 * 0.7978845608028654, kCubic = kLinear * 0.044715;
    const Floats square = x * x;
    return sigmoidWeighted(x, x * multiplyAdd(square, splat(kCubic), splat(kLinear)),
                           multiplyAdd(square, splat(3 * kCubic), splat(kLinear)));
  } else {
    // The normal tail by Abramowitz and Stegun's formula 26.2.17, which is within 7.5e-8.
    constexpr float kCoefficients[] = {-1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f};
    const Floats t = 1.0f / multiplyAdd(maximum(x, -x), splat(0.2316419f), splat(1));
    Floats series = splat(1.330274429f);
    UNROLL for (const float coefficient : kCoefficients) series = multiplyAdd(series, t, splat(coefficient));
    const Floats density = exponential(x * x * -0.5f) * 0.3989422804014327f, tail = density * series * t;
    const Floats below = x < 0.0f ? tail : 1.0f - tail;
    return {x * below, multiplyAdd(x, density, below)};
  }
}

}  // namespace
}  // namespace offramp

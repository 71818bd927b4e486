#pragma once

#include "../kernels/exponential.h"
#include "../kernels/random.h"
#include "table.h"

// The passes over a vocabulary that sampling is made of. src/host-logits.ts has the same in plain loops.
namespace offramp {
namespace {

ALWAYS_INLINE inline bool anyAtLeast(Floats values, Floats bounds) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(values, bounds, _CMP_GE_OQ) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps((__m256)(values >= bounds)) != 0;
#else
  const Ints reached = values >= bounds;
  return reached[0] | reached[1] | reached[2] | reached[3];
#endif
}

inline float inverseOf(double temperature) { return temperature < 1e-30 ? 1e30f : static_cast<float>(1 / temperature); }

// ln Σ exp(logit / temperature)
double logSumExp(const Candidates& candidates) {
  const auto [logits, count, temperature, floor] = candidates;
  const float peak = rowPeak(logits, count), inverse = inverseOf(temperature);
  double total = 0;
  // In runs, because a float that has grown large loses the small terms.
  for (int64_t first = 0; first < count; first += 1024) {
    Floats sums = {};
    forVectors(smaller(1024, count - first), [&](int64_t at, int lanes) ALWAYS_INLINE {
      const Floats values = load(candidates.logits + first + at, lanes);
      sums += keepLanes(values < candidates.floor ? Floats{} : exponential((values - peak) * inverse), lanes);
    });
    total += sumLanes(sums);
  }
  return peak / temperature + __builtin_log(total);
}

// The first place with the largest logit + temperature * Gumbel noise. The noise is keyed by `ids`, or else by place.
int64_t draw(const Candidates& candidates, const int32_t* ids, uint32_t rowKey, uint32_t columnKey) {
  const auto [logits, count, temperature, floor] = candidates;
  const float peak = rowPeak(logits, count), inverse = inverseOf(temperature);
  int64_t chosen = 0;
  while (chosen + kLanes < count && !anyAtLeast(load(logits + chosen), splat(peak))) chosen += kLanes;
  while (chosen + 1 < count && logits[chosen] != peak) chosen++;
  if (temperature == 0) return chosen;

  // Scores are (logit - peak) / temperature - ln(-ln u). As -ln u ≥ 1 - u, only a token with 1 - u at most
  // exp((logit - peak) / temperature - best) can win, which spares nearly all of them the logarithms.
  const uint32_t rowBits = mix(rowKey);
  const auto scoreOf = [&](int64_t place) {
    const uint32_t id = static_cast<uint32_t>(ids ? ids[place] : place);
    const double uniform = (mix(rowBits ^ mix(id + columnKey)) + 0.5) / 0x1p32;
    return (double{candidates.logits[place]} - peak) / candidates.temperature - __builtin_log(-__builtin_log(uniform));
  };
  // The noise is below 23, and rounding in the bound is far below the margin.
  constexpr float kMostNoise = 23, kMargin = 0.01f;
  double best = scoreOf(chosen);
  for (int64_t first = 0; first < count; first += kLanes) {
    const int lanes = static_cast<int>(smaller(kLanes, count - first));
    const Floats values = keepLanes(load(logits + first, lanes), lanes, -INFINITY);
    const Floats lead =
        values < floor ? splat(-INFINITY) : (values - peak) * inverse - static_cast<float>(best - kMargin);
    if (!anyAtLeast(lead, splat(-kMostNoise))) continue;
    Words keyed = (Words)kLaneNumbers + static_cast<uint32_t>(first);
    if (ids && lanes == kLanes) std::memcpy(&keyed, ids + first, sizeof keyed);
    for (int lane = 0; ids && lanes < kLanes && lane < lanes; lane++) keyed[lane] = ids[first + lane];
    const Words bits = mix(mix(keyed + columnKey) ^ rowBits);
    const Floats distance = __builtin_convertvector((Ints)(~bits >> 1), Floats) * 0x1p-31f, bound = exponential(lead);
    if (!anyAtLeast(bound, distance)) continue;
    for (int lane = 0; lane < lanes; lane++) {
      if (values[lane] < floor || bound[lane] < distance[lane]) continue;
      const double score = scoreOf(first + lane);
      if (score > best) best = score, chosen = first + lane;
    }
  }
  return chosen;
}

}  // namespace
}  // namespace offramp

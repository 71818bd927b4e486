#pragma once

#include "../kernels/exponential.h"
#include "../kernels/parallel.h"
#include "../kernels/random.h"
#include "table.h"

// The passes over a vocabulary that sampling is made of. src/host-logits.ts has the same in plain loops.
namespace offramp {
namespace {

// Logits in a task. Each thread then reads about the part of a row that it has just worked out.
constexpr int64_t kTaskLogits = 8192;
// A sum starts again after so many, because a float that has grown large loses the small terms.
constexpr int64_t kSumLogits = 1024;

ALWAYS_INLINE inline bool any(Ints holds) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask((__m512i)holds, (__m512i)holds) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps((__m256)holds) != 0;
#else
  return holds[0] | holds[1] | holds[2] | holds[3];
#endif
}

inline float inverseOf(double temperature) { return temperature < 1e-30 ? 1e30f : static_cast<float>(1 / temperature); }

void findPeaks(Workspace& workspace, const float* logits, int64_t count, float* peaks) {
  parallelRuns(workspace, count, kTaskLogits, [=](int64_t start, int64_t length) {
    for (int64_t first = start; first < start + length; first += kRunLogits)
      peaks[first / kRunLogits] = rowPeak(logits + first, smaller(kRunLogits, count - first));
  });
}

// ln Σ exp(logit / temperature)
double logSumExp(Workspace& workspace, const Candidates& candidates) {
  const float peak = rowPeak(candidates.peaks, runsOf(candidates.count)), inverse = inverseOf(candidates.temperature);
  const int64_t parts = divideUp(candidates.count, kSumLogits);
  float* partSums = workspace.sharedScratch(parts);
  parallelRuns(workspace, parts, kTaskLogits / kSumLogits, [=](int64_t firstPart, int64_t ownParts) {
    const auto [logits, peaks, count, temperature, given] = candidates;
    const Floats floor = splat(given);
    for (int64_t part = firstPart; part < firstPart + ownParts; part++) {
      Floats sums = {};
      for (int64_t first = part * kSumLogits; first < smaller(count, (part + 1) * kSumLogits); first += kRunLogits) {
        if (peaks[first / kRunLogits] < given) continue;
        const float* run = logits + first;
        forVectors(smaller(kRunLogits, count - first), [&](int64_t at, int lanes) ALWAYS_INLINE {
          const Floats values = load(run + at, lanes);
          sums += keepLanes(values < floor ? Floats{} : exponential((values - peak) * inverse), lanes);
        });
      }
      partSums[part] = sumLanes(sums);
    }
  });
  double total = 0;
  for (int64_t part = 0; part < parts; part++) total += partSums[part];
  return peak / candidates.temperature + __builtin_log(total);
}

// The `wanted` best of the places that it is offered, best first, and the lower place first on a tie.
struct Ranking {
  const int wanted;
  int32_t* const places;
  int count = 0;
  double scores[kMostRanked] = {};

  // A place with a lower score cannot get in.
  double least() const { return count < wanted ? -INFINITY : scores[count - 1]; }
  bool beats(int at, int32_t place, double score) const {
    return score > scores[at] || (score == scores[at] && place < places[at]);
  }
  bool admits(int32_t place, double score) const { return count < wanted || beats(count - 1, place, score); }

  void offer(int32_t place, double score) {
    if (!admits(place, score)) return;
    int at = count;
    while (at > 0 && beats(at - 1, place, score)) at--;
    if (at > 0 && places[at - 1] == place) return;
    if (count < wanted) count++;
    for (int to = count - 1; to > at; to--) places[to] = places[to - 1], scores[to] = scores[to - 1];
    places[at] = place, scores[at] = score;
  }
};

// Ranks places by logit + temperature * Gumbel noise, and gives how many there are.
int rank(const Candidates& candidates, const Noise& noise, int wanted, int32_t* places) {
  const int64_t count = candidates.count, runs = runsOf(count);
  const float *logits = candidates.logits, *peaks = candidates.peaks;
  const float floor = candidates.floor, inverse = inverseOf(candidates.temperature);
  int32_t bestRuns[kMostRanked];
  Ranking ofRuns = {wanted, bestRuns}, ranking = {wanted, places};
  for (int64_t run = 0; run < runs; run++) ofRuns.offer(run, peaks[run]);

  const float peak = peaks[bestRuns[0]];
  const uint32_t rowBits = mix(noise.rowKey);
  const auto gapOf = [&](double logit) { return (logit - peak) / candidates.temperature; };
  const auto offer = [&](int64_t place) {
    if (logits[place] < floor) return;
    if (candidates.temperature == 0) return ranking.offer(place, logits[place]);
    const uint32_t id = static_cast<uint32_t>(noise.ids ? noise.ids[place] : place);
    const double uniform = (mix(rowBits ^ mix(id + noise.columnKey)) + 0.5) / 0x1p32;
    ranking.offer(place, gapOf(logits[place]) - __builtin_log(-__builtin_log(uniform)));
  };
  // The best runs' peaks set a bar that few others reach.
  for (int at = 0; at < ofRuns.count; at++) {
    int64_t place = bestRuns[at] * kRunLogits;
    const int64_t last = smaller(count, place + kRunLogits) - 1;
    while (place < last && logits[place] != peaks[bestRuns[at]]) place++;
    offer(place);
  }

  for (int64_t run = 0; run < runs; run++) {
    if (peaks[run] < floor) continue;
    const int64_t first = run * kRunLogits, length = smaller(kRunLogits, count - first);
    if (candidates.temperature == 0) {
      if (!ranking.admits(first, peaks[run])) continue;
      forVectors(length, [&](int64_t at, int lanes) ALWAYS_INLINE {
        const Ints reaches = ~(load(logits + first + at, lanes) < static_cast<float>(ranking.least()));
        if (!any(reaches)) return;
        for (int lane = 0; lane < lanes; lane++)
          if (reaches[lane]) offer(first + at + lane);
      });
      continue;
    }
    // Scores are (logit - peak) / temperature - ln(-ln u). As -ln u ≥ 1 - u, only a token with 1 - u at most
    // exp((logit - peak) / temperature - least) can get in. Nearly all fail that even with their run's peak for a
    // logit. The noise is below 23, and rounding in the bound is far below the margin.
    constexpr float kMostNoise = 23, kMargin = 0.01f;
    if (!ranking.admits(first, gapOf(peaks[run]) + kMostNoise)) continue;
    const auto leadOf = [&](Floats values) ALWAYS_INLINE {
      const float least = static_cast<float>(ranking.least());
      return (values - peak) * inverse - (least - kMargin - 1e-6f * __builtin_fabsf(least));
    };
    const Floats runBound = exponential(leadOf(splat(peaks[run])));
    forVectors(length, [&](int64_t at, int lanes) ALWAYS_INLINE {
      const Words ids = noise.ids ? (Words)load(reinterpret_cast<const float*>(noise.ids + first + at), lanes)
                                  : (Words)kLaneNumbers + static_cast<uint32_t>(first + at);
      const Words bits = mix(mix(ids + noise.columnKey) ^ rowBits);
      const Floats distance = __builtin_convertvector((Ints)(~bits >> 1), Floats) * 0x1p-31f;
      if (!any(~(runBound < distance))) return;
      const Ints reaches = ~(exponential(leadOf(load(logits + first + at, lanes))) < distance);
      if (!any(reaches)) return;
      for (int lane = 0; lane < lanes; lane++)
        if (reaches[lane]) offer(first + at + lane);
    });
  }
  return ranking.count;
}

}  // namespace
}  // namespace offramp

#pragma once

#include "exponential.h"
#include "parallel.h"

namespace offramp {
namespace {

inline int32_t firstLargest(const float* row, int64_t length) {
  Floats peaks = splat(-INFINITY);
  Ints positions = {};
  forVectors(length, [&](int64_t index, int count) ALWAYS_INLINE {
    const Floats values = keepLanes(load(row + index, count), count, -INFINITY);
    positions = values > peaks ? kLaneNumbers + static_cast<int32_t>(index) : positions;
    peaks = maximum(values, peaks);
  });
  int best = 0;
  for (int lane = 1; lane < kLanes; lane++) {
    if (peaks[lane] > peaks[best] || (peaks[lane] == peaks[best] && positions[lane] < positions[best])) best = lane;
  }
  return positions[best];
}

// Replaces a row with exp(logit - peak), and gives the sum of those.
ALWAYS_INLINE inline float toNumerators(float* logits, int64_t length, int64_t stride, float peak) {
  Floats totals = {};
  forVectors(length, [&](int64_t index, int count) ALWAYS_INLINE {
    // This is the one pass with arithmetic to hide the next row's fetch behind.
    __builtin_prefetch(logits + stride + index, 0, 2);
    const Floats numerators = keepLanes(exponential(load(logits + index, count) - peak), count);
    store(logits + index, numerators, count);
    totals += numerators;
  });
  return sumLanes(totals);
}

void softmaxLoss(Workspace& workspace, const SoftmaxLossArgs& args) {
  parallelRows(workspace, args.rows, args.vocabulary, [args](int64_t row) {
    float* logits = args.logits + row * args.stride;
    const int32_t target = args.targets[row];
    if (args.topTokens) args.topTokens[row] = firstLargest(logits, args.vocabulary);
    if (target < 0) {
      args.losses[row] = 0;
      std::memset(logits, 0, args.vocabulary * sizeof(float));
      return;
    }
    const float targetLogit = logits[target], peak = rowPeak(logits, args.vocabulary);
    const float total = toNumerators(logits, args.vocabulary, args.stride, peak);
    args.losses[row] = __builtin_logf(total) - (targetLogit - peak);
    if (args.topTokens) return;
    // The top token's numerator is 1, so the top probability is 1 / total.
    const float weight = args.weightByConfidence ? args.gradientScale / total : args.gradientScale;
    scaleRow(logits, args.vocabulary, weight / total);
    logits[target] -= weight;
  });
}

void softmaxPart(Workspace& workspace, const LogitArgs& args, float* summaries) {
  parallelRows(workspace, args.rows, args.vocabulary, [args, summaries](int64_t row) {
    float *logits = args.logits + row * args.stride, *summary = summaries + 4 * row;
    const int32_t top = firstLargest(logits, args.vocabulary), target = args.targets[row];
    const float peak = logits[top], targetLogit = target < 0 ? 0 : logits[target];
    summary[0] = peak;
    summary[1] = toNumerators(logits, args.vocabulary, args.stride, peak);
    summary[2] = targetLogit;
    summary[3] = top;
  });
}

void softmaxPartGradient(Workspace& workspace, const LogitArgs& args, const float* factors) {
  parallelRows(workspace, args.rows, args.vocabulary, [args, factors](int64_t row) {
    float* numerators = args.logits + row * args.stride;
    scaleRow(numerators, args.vocabulary, factors[2 * row]);
    if (args.targets[row] >= 0) numerators[args.targets[row]] -= factors[2 * row + 1];
  });
}

void softTargetLoss(Workspace& workspace, const SoftTargetLossArgs& args) {
  parallelRows(workspace, args.rows, args.vocabulary, [args](int64_t row) {
    float* logits = args.logits + row * args.stride;
    const float* targetLogits = args.targetLogits + row * args.stride;
    const float peak = rowPeak(logits, args.vocabulary), targetPeak = rowPeak(targetLogits, args.vocabulary);
    const auto targetNumerators = [&](int64_t index, int count) ALWAYS_INLINE {
      return keepLanes(exponential(load(targetLogits + index, count) - targetPeak), count);
    };
    Floats totals = {}, targetTotals = {}, weightedLogits = {};
    forVectors(args.vocabulary, [&](int64_t index, int count) ALWAYS_INLINE {
      const Floats shifted = load(logits + index, count) - peak;
      const Floats numerators = keepLanes(exponential(shifted), count), targets = targetNumerators(index, count);
      store(logits + index, numerators, count);
      totals += numerators;
      targetTotals += targets;
      weightedLogits += targets * shifted;
    });
    const float total = sumLanes(totals), targetTotal = sumLanes(targetTotals);
    args.losses[row] = __builtin_logf(total) - sumLanes(weightedLogits) / targetTotal;
    const float weight = args.gradientScale / total, targetWeight = args.gradientScale / targetTotal;
    forVectors(args.vocabulary, [&](int64_t index, int count) ALWAYS_INLINE {
      store(logits + index, load(logits + index, count) * weight - targetNumerators(index, count) * targetWeight,
            count);
    });
  });
}

}  // namespace
}  // namespace offramp

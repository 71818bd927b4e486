#pragma once

#include "attention_task.h"
#include "exponential.h"
#include "random.h"

// Attention in fp32.
namespace offramp {
namespace {

// Calls body(key, count) for the keys that a query sees. Lanes from `count` on, which can be all of them, are keys
// that only its neighbours in the tile see, and the body must store zeros there.
template <typename Body>
ALWAYS_INLINE inline void forKeys(const Strip& strip, int64_t query, Body body) {
  const int64_t seen = strip.endOf(query), end = strip.keysOfTile(query);
  for (int64_t key = strip.prefixBegin; key < strip.prefixEnd; key += kLanes) body(key, kLanes);
  int64_t key = strip.begin;
  for (; key + kLanes <= seen; key += kLanes) body(key, kLanes);
  for (; key < end; key += kLanes) body(key, lanesOf(seen - key));
}

void attention(Workspace& workspace, const AttentionArgs& args) {
  AttentionTask::forEach(workspace, args, 3, [&](AttentionTask& task) {
    const Panels keysT = task.pack(task.take(), task.keyData, task.qkvStride, task.keys, true);
    const Panels values = task.pack(task.take(), task.valueData, task.qkvStride, task.keys, false);
    const Rows scores = task.takeStrip();
    const DropoutMask mask = task.mask();
    task.forStrips([&](const Strip strip) {
      task.multiplyToScores(strip, args.qkv + strip.qkvOffset, task.qkvStride, keysT, scores, task.scale);
      // Three loops over the queries, not one, so that one row's long chain of steps overlaps with the next row's.
      float peaks[kStripQueries], totals[kStripQueries];
      for (int64_t query = 0; query < strip.queries; query++) {
        float* row = scores.data + query * scores.stride;
        strip.hideEarlier(row, query);
        peaks[query] = rowPeak(row + strip.begin, strip.endOf(query) - strip.begin);
        if (strip.prefixEnd) {
          const float peak = rowPeak(row + strip.prefixBegin, strip.prefixEnd - strip.prefixBegin);
          if (peak > peaks[query]) peaks[query] = peak;
        }
        task.fetchNextOutput(args.output, strip, query);
      }
      for (int64_t query = 0; query < strip.queries; query++) {
        float* row = scores.data + query * scores.stride;
        const float peak = peaks[query];
        Floats sums = {};
        forKeys(strip, query, [&](int64_t key, int count) ALWAYS_INLINE {
          const Floats numerators = keepLanes(exponential(load(row + key) - peak), count);
          sums += numerators;
          store(row + key,
                mask.threshold ? numerators * dropoutFactors(mask, strip.firstRow + query, key) : numerators);
        });
        totals[query] = sumLanes(sums);
        task.fetchNextPacked(args.qkv, strip, query);
      }
      task.multiplyToQueries(strip, scores, values, {args.output + strip.outputOffset, task.outputStride}, 1);
      for (int64_t query = 0; query < strip.queries; query++) {
        scaleRow(args.output + strip.outputOffset + query * task.outputStride, task.headSize, 1 / totals[query]);
        args.logSumExp[strip.firstRow + query] = peaks[query] + __builtin_logf(totals[query]);
      }
    });
  });
}

// With P the probabilities, worked out again from the log-sum-exps, and M the dropout factors:
// dV = (P M)ᵀ dO, dS = P (M dO Vᵀ - dO·O), dQ = dS K and dK = dSᵀ Q, the last two times the scale.
void attentionBackward(Workspace& workspace, const AttentionArgs& args, const float* outputGradient,
                       float* qkvGradient) {
  AttentionTask::forEach(workspace, args, 7, [&](AttentionTask& task) {
    const Panels keys = task.pack(task.take(), task.keyData, task.qkvStride, task.keys, false);
    const Panels keysT = task.pack(task.take(), task.keyData, task.qkvStride, task.keys, true);
    const Panels valuesT = task.pack(task.take(), task.valueData, task.qkvStride, task.keys, true);
    const Rows probabilities = task.takeStrip(), scoreGradients = task.takeStrip();
    float *packedQueries = task.take(), *packedGradients = task.take();
    const Rows keyGradient = {qkvGradient + (task.keyData - args.qkv), task.qkvStride};
    const Rows valueGradient = {qkvGradient + (task.valueData - args.qkv), task.qkvStride};
    const DropoutMask mask = task.mask();
    task.forStrips([&](const Strip strip) {
      const float *queryData = args.qkv + strip.qkvOffset, *incoming = outputGradient + strip.outputOffset;
      const Panels queries = task.pack(packedQueries, queryData, task.qkvStride, strip.queries, false);
      const Panels gradients = task.pack(packedGradients, incoming, task.outputStride, strip.queries, false);
      float expectations[kStripQueries];
      for (int64_t query = 0; query < strip.queries; query++) {
        const int64_t offset = query * task.outputStride;
        expectations[query] = dot(incoming + offset, args.output + strip.outputOffset + offset, task.headSize);
        task.fetchNextOutput(args.output, strip, query);
      }
      task.multiplyToScores(strip, queryData, task.qkvStride, keysT, probabilities, task.scale);
      task.multiplyToScores(strip, incoming, task.outputStride, valuesT, scoreGradients, 1);
      for (int64_t query = 0; query < strip.queries; query++) {
        float* row = probabilities.data + query * probabilities.stride;
        float* gradientRow = scoreGradients.data + query * scoreGradients.stride;
        const float logSumExp = args.logSumExp[strip.firstRow + query], expected = expectations[query];
        strip.hideEarlier(row, query);
        forKeys(strip, query, [&](int64_t key, int count) ALWAYS_INLINE {
          const Floats probability = exponential(load(row + key) - logSumExp);
          const Floats factors = mask.threshold ? dropoutFactors(mask, strip.firstRow + query, key) : splat(1);
          const Floats centred = multiplyAdd(load(gradientRow + key), factors, splat(-expected));
          store(row + key, keepLanes(probability * factors, count));
          store(gradientRow + key, keepLanes(probability * centred, count));
        });
        task.fetchNextPacked(args.qkv, strip, query);
        task.fetchNextOutput(outputGradient, strip, query);
      }
      task.multiplyToKeys(strip, probabilities, gradients, valueGradient, 1);
      task.multiplyToKeys(strip, scoreGradients, queries, keyGradient, task.scale);
      task.multiplyToQueries(strip, scoreGradients, keys, {qkvGradient + strip.qkvOffset, task.qkvStride}, task.scale);
    });
  });
}

}  // namespace
}  // namespace offramp

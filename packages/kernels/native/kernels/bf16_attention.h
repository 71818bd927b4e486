#pragma once

#include "bf16_attention_task.h"
#include "exponential.h"
#include "random.h"

// Causal attention over whole sequences, with bf16 operands. It holds one strip of scores at a time: a
// panel of queries in the forward pass and of keys in the backward pass, so that they are the next product's left side.
//
// A Unit (amx.h, dot_product_unit.h) multiplies two panels, on a thread that holds its Claim.
namespace offramp {
namespace {

template <typename Unit>
void bf16Attention(Workspace& workspace, const AttentionArgs& args) {
  Bf16AttentionTask::forEach<Unit>(workspace, args, 5, [&](Bf16AttentionTask& task) {
    const Squares keysT = task.pack<false>(task.take(), args.qkv, task.keys(), false);
    const Squares values = task.pack<false>(task.take(), args.qkv, task.values(), true);
    float *packedQueries = task.take(), *scores = task.take(), *numerators = task.take();
    const DropoutMask mask = task.mask();
    const float scale = task.scale;
    for (int64_t head = task.firstHead; head < task.endHead; head++) {
      const Squares queries = task.pack<true>(packedQueries, args.qkv, task.queries(head), false);
      for (int64_t first = 0; first < task.length; first += kSquarePanel) {
        const int64_t firstRow = task.firstRow(head) + first, end = first + kSquarePanel;
        for (int64_t key = 0; key < end; key += kSquarePanel) {
          Unit::multiplyPanels(queries.at(first), keysT.at(key), task.paddedSize, scores + key, task.stripStride);
        }
        float peaks[kSquarePanel], totals[kSquarePanel];
        for (int64_t query = 0; query < kSquarePanel; query++) {
          peaks[query] = scale * rowPeak(scores + query * task.stripStride, first + query + 1);
          task.fetchNext(args.qkv, task.queries(head), first + query);
          task.fetchNext(args.output, task.outputs(head), first + query);
        }
        for (int64_t query = 0; query < kSquarePanel; query++) {
          const float *row = scores + query * task.stripStride, peak = peaks[query];
          Floats sums = {};
          const auto numeratorsAt = [&](int64_t key) ALWAYS_INLINE {
            const Floats all = exponential(multiplyAdd(load(row + key), splat(scale), splat(-peak)));
            const Floats seen = kLaneNumbers <= static_cast<int32_t>(first + query - key) ? all : Floats{};
            sums += seen;
            return mask.threshold ? seen * dropoutFactors(mask, firstRow + query, key) : seen;
          };
          for (int64_t key = 0; key < end; key += kSquarePanel) {
            const Floats low = numeratorsAt(key), high = numeratorsAt(key + kLanes);
            store(numerators + key / 2 * kSquarePanel + query * kSquare, pairNeighbours(low, high));
          }
          totals[query] = sumLanes(sums);
          task.fetchNext(args.qkv, task.keys(), first + query);
          task.fetchNext(args.qkv, task.values(), first + query);
        }
        task.multiplyToRows<Unit>(numerators, values, 0, end, args.output, task.outputs(head), first, false,
                                  [&](int64_t query) { return 1 / totals[query]; });
        for (int64_t query = 0; query < smaller(kSquarePanel, task.length - first); query++) {
          args.logSumExp[firstRow + query] = peaks[query] + __builtin_logf(totals[query]);
        }
      }
    }
  });
}

// A head's rows get factor * the transpose of `source`, which is [paddedSize, paddedLength] with a strip's stride.
inline void storeTransposed(const Bf16AttentionTask& task, const float* source, float factor, float* array,
                            HeadRows head) {
  for (int64_t first = 0; first < task.length; first += kLanes) {
    for (int64_t column = 0; column < task.headSize; column += kLanes) {
      Floats square[kLanes];
      UNROLL for (int lane = 0; lane < kLanes; lane++) square[lane] =
          load(source + (column + lane) * task.stripStride + first);
      transpose(square);
      UNROLL for (int row = 0; row < kLanes; row++) {
        const int count = first + row < task.length ? lanesOf(task.headSize - column) : 0;
        _mm512_mask_storeu_ps(array + head.at(first + row) + column, (1u << count) - 1, square[row] * factor);
      }
    }
  }
}

// The equations of attention.h, with the scores transposed. dQᵀ = Kᵀ dSᵀ is summed over the strips and turned at the
// end.
template <typename Unit>
void bf16AttentionBackward(Workspace& workspace, const AttentionArgs& args, const float* outputGradient,
                           float* qkvGradient) {
  Bf16AttentionTask::forEach<Unit>(workspace, args, 14, [&](Bf16AttentionTask& task) {
    const Squares keys = task.pack<true>(task.take(), args.qkv, task.keys(), false);
    const Squares keysT = task.pack<true>(task.take(), args.qkv, task.keys(), true);
    const Squares values = task.pack<true>(task.take(), args.qkv, task.values(), false);
    float* const packed[] = {task.take(), task.take(), task.take(), task.take()};
    float *scores = task.take(), *products = task.take(), *queryGradientT = task.take();
    // P M as a left side, and dS as a left and as a right side.
    float *keptLeft = task.take(), *slopesLeft = task.take(), *slopesRight = task.take();
    float *expectations = task.take(), *logSumExps = expectations + task.paddedLength;
    // The generator treats rows and columns alike, so swapping its keys transposes the mask.
    const DropoutMask mask = {args.mask.threshold, args.mask.keptScale, args.mask.columnKey, task.mask().rowKey};
    const float scale = task.scale;
    const int64_t stride = task.stripStride, end = task.paddedLength;
    for (int64_t head = task.firstHead; head < task.endHead; head++) {
      const HeadRows queryRows = task.queries(head), outputRows = task.outputs(head);
      const int64_t firstRow = task.firstRow(head);
      const Squares queriesT = task.pack<false>(packed[0], args.qkv, queryRows, false);
      const Squares queries = task.pack<false>(packed[1], args.qkv, queryRows, true);
      const Squares gradientsT = task.pack<false>(packed[2], outputGradient, outputRows, false);
      const Squares gradients = task.pack<false>(packed[3], outputGradient, outputRows, true);
      for (int64_t query = 0; query < end; query++) {
        const int64_t at = outputRows.at(query);
        expectations[query] = query < task.length ? dot(outputGradient + at, args.output + at, task.headSize) : 0;
        logSumExps[query] = query < task.length ? args.logSumExp[firstRow + query] : 0;
      }
      for (int64_t first = 0; first < task.length; first += kSquarePanel) {
        for (int64_t query = first; query < end; query += kSquarePanel) {
          Unit::multiplyPanels(keys.at(first), queriesT.at(query), task.paddedSize, scores + query, stride);
          Unit::multiplyPanels(values.at(first), gradientsT.at(query), task.paddedSize, products + query, stride);
        }
        for (int64_t pair = 0; pair < kSquarePanel; pair += 2) {
          for (int64_t query = first; query < end; query += kSquarePanel) {
            const int64_t round = (query - first) / 2 * kSquarePanel;
            Floats kept[2], slopes[2][2];
            UNROLL for (int odd = 0; odd < 2; odd++) {
              const int64_t key = pair + odd;
              UNROLL for (int half = 0; half < 2; half++) {
                const int64_t column = query + half * kLanes, at = key * stride + column;
                const Floats all =
                    exponential(multiplyAdd(load(scores + at), splat(scale), -load(logSumExps + column)));
                const Floats probability = kLaneNumbers >= static_cast<int32_t>(first + key - column) ? all : Floats{};
                const Floats factors = mask.threshold ? dropoutFactors(mask, first + key, firstRow + column) : splat(1);
                kept[half] = probability * factors;
                slopes[odd][half] =
                    probability * multiplyAdd(load(products + at), factors, -load(expectations + column));
              }
              store(keptLeft + round + key * kSquare, pairNeighbours(kept[0], kept[1]));
              store(slopesLeft + round + key * kSquare, pairNeighbours(slopes[odd][0], slopes[odd][1]));
            }
            UNROLL for (int half = 0; half < 2; half++) {
              store(slopesRight + round + half * kSquareWords + pair / 2 * kSquare,
                    pairLanes(slopes[0][half], slopes[1][half]));
            }
          }
          for (int64_t row = first + pair; row < first + pair + 2; row++) {
            for (const HeadRows& rows : {queryRows, task.keys(), task.values()}) task.fetchNext(args.qkv, rows, row);
            task.fetchNext(outputGradient, outputRows, row);
            task.fetchNext(args.output, outputRows, row);
            for (const HeadRows& rows : {queryRows, task.keys(), task.values()}) task.fetchNext(qkvGradient, rows, row);
          }
        }
        const bool accumulate = head > task.firstHead;
        task.multiplyToRows<Unit>(keptLeft, gradients, first, end - first, qkvGradient, task.values(), first,
                                  accumulate, [](int64_t) { return 1.0f; });
        task.multiplyToRows<Unit>(slopesLeft, queries, first, end - first, qkvGradient, task.keys(), first, accumulate,
                                  [=](int64_t) { return scale; });
        for (int64_t element = 0; element < task.paddedSize; element += kSquarePanel) {
          for (int64_t query = first; query < end; query += kSquarePanel) {
            Unit::multiplyPanels(keysT.at(element, first), slopesRight + (query - first) / 2 * kSquarePanel,
                                 kSquarePanel, queryGradientT + element * stride + query, stride, first > 0);
          }
        }
      }
      storeTransposed(task, queryGradientT, scale, qkvGradient, queryRows);
    }
  });
}

}  // namespace
}  // namespace offramp

#pragma once

#include "exponential.h"
#include "pack.h"
#include "parallel.h"
#include "random.h"

// Causal attention in fp32. A task takes one key and value head of one sequence, with the query heads that read it, so
// no two tasks write the same gradient. It holds the scores of one strip of queries at a time.
namespace offramp {
namespace {

constexpr int64_t kStripQueries = 48;

// The right side of a small product, in panels as pack.h lays them out.
struct Panels {
  float* data;
  int64_t lineWords;
};

// The left side, read where it lies.
struct Strided {
  const float* data;
  int64_t rowStride, stepStride;
};

struct Target {
  float* data;
  int64_t stride;
  bool accumulate;
};

inline void multiplySmall(int64_t rows, int64_t columns, int64_t depth, Strided left, Panels right, Target target,
                          float scale = 1) {
  const Tile corner = {depth,
                       left.data,
                       left.rowStride,
                       left.stepStride,
                       right.data,
                       kTileColumns,
                       target.data,
                       target.stride,
                       scale,
                       target.accumulate ? target.data : nullptr,
                       1,
                       nullptr};
  multiplyBlock<false>(corner, rows, columns, kTileRows * left.rowStride, kTileColumns * right.lineWords);
}

// The sizes of one call, and where a task's data lies.
class AttentionTask {
 public:
  AttentionTask(const AttentionArgs& args, int64_t task, float* scratch)
      : headSize(args.shape.headSize),
        keys(args.start + args.length),
        stripStride(roundUp(keys, 16) | 16),
        qkvStride((args.shape.heads + 2 * args.shape.kvHeads) * headSize),
        outputStride(args.shape.heads * headSize),
        scale(1 / __builtin_sqrtf(headSize)),
        sequence(task / args.shape.kvHeads),
        kvHead(task % args.shape.kvHeads),
        keyData(args.keysAndValues + sequence * keys * args.keyStride + kvHead * headSize),
        valueData(keyData + args.shape.kvHeads * headSize),
        args_(args),
        scratch_(scratch) {}

  // Calls body(task) for every task, with scratch for `pieces` calls of take().
  template <typename Body>
  static void forEach(Workspace& workspace, const AttentionArgs& args, int64_t pieces, const Body& body) {
    const int64_t words = pieces * pieceWords(args);
    float* scratch = workspace.scratch(workspace.threads() * words);
    parallelTasks(workspace, args.sequences * args.shape.kvHeads, [&](int64_t index, int thread) {
      AttentionTask task(args, index, scratch + thread * words);
      body(task);
    });
  }

  // Room for a strip, or for a head's rows in either orientation.
  float* take() { return (scratch_ += pieceWords(args_)) - pieceWords(args_); }

  // A head's rows as the right side of a product that sums over them, or over their elements if transposed.
  Panels pack(float* target, const float* source, int64_t stride, int64_t rows, bool transposed) const {
    const Operand operand = {source, stride, transposed, transposed ? rows : headSize, transposed ? headSize : rows};
    const Panels panels = {target, roundUp(operand.depth, kLanes)};
    packRight<Format::kFp32>(operand, panels.data, panels.lineWords);
    return panels;
  }

  struct Strip {
    int64_t queries;
    int64_t visible;       // keys that the last query sees; each earlier one sees one fewer
    int64_t qkvOffset;     // of the first query
    int64_t outputOffset;  // of its output
    int64_t firstRow;      // of the log-sum-exps and the dropout mask
  };

  template <typename Body>
  void forStrips(const Body& body) const {
    const int64_t group = args_.shape.heads / args_.shape.kvHeads;
    for (int64_t head = kvHead * group; head < (kvHead + 1) * group; head++) {
      for (int64_t first = 0; first < args_.length; first += kStripQueries) {
        const int64_t queries = smaller(kStripQueries, args_.length - first), token = sequence * args_.length + first;
        body(Strip{queries, args_.start + first + queries, token * qkvStride + head * headSize,
                   token * outputStride + head * headSize,
                   (sequence * args_.shape.heads + head) * args_.length + first});
      }
    }
  }

  const int64_t headSize, keys, stripStride, qkvStride, outputStride;
  const float scale;
  const int64_t sequence, kvHead;
  const float *const keyData, *const valueData;

 private:
  static int64_t pieceWords(const AttentionArgs& args) {
    return (roundUp(args.start + args.length, 64) + 16) * roundUp(args.shape.headSize, 64);
  }

  const AttentionArgs& args_;
  float* scratch_;
};

// Stores body(key, count) for the `seen` keys of a query, and zeros for the rest of the strip's `visible` ones.
template <typename Body>
ALWAYS_INLINE inline void fillCausalRow(float* row, int64_t seen, int64_t visible, Body body) {
  forVectors(seen, [&](int64_t key, int count) ALWAYS_INLINE { store(row + key, keepLanes(body(key), count)); });
  for (int64_t key = roundUp(seen, kLanes); key < visible; key += kLanes) store(row + key, Floats{});
}

void attention(Workspace& workspace, const AttentionArgs& args) {
  AttentionTask::forEach(workspace, args, 3, [&](AttentionTask& task) {
    const Panels keysT = task.pack(task.take(), task.keyData, args.keyStride, task.keys, true);
    const Panels values = task.pack(task.take(), task.valueData, args.keyStride, task.keys, false);
    float* scores = task.take();
    const DropoutMask mask = args.mask;
    task.forStrips([&](const AttentionTask::Strip strip) {
      multiplySmall(strip.queries, roundUp(strip.visible, kLanes), task.headSize,
                    {args.qkv + strip.qkvOffset, task.qkvStride, 1}, keysT, {scores, task.stripStride, false},
                    task.scale);
      for (int64_t query = 0; query < strip.queries; query++) {
        float* row = scores + query * task.stripStride;
        const int64_t seen = strip.visible - strip.queries + query + 1;
        const Exponentiated softmax = exponentiateRow(row, seen);
        if (args.logSumExp) args.logSumExp[strip.firstRow + query] = softmax.peak + __builtin_logf(softmax.total);
        const float inverseTotal = 1 / softmax.total;
        fillCausalRow(row, seen, strip.visible, [&](int64_t key) ALWAYS_INLINE {
          const Floats probabilities = load(row + key) * inverseTotal;
          return mask.threshold ? probabilities * dropoutFactors(mask, strip.firstRow + query, key) : probabilities;
        });
      }
      multiplySmall(strip.queries, task.headSize, strip.visible, {scores, task.stripStride, 1}, values,
                    {args.output + strip.outputOffset, task.outputStride, false});
    });
  });
}

inline float dot(const float* first, const float* second, int64_t length) {
  Floats sums = {};
  forVectors(length, [&](int64_t index, int count) ALWAYS_INLINE {
    sums = multiplyAdd(load(first + index, count), load(second + index, count), sums);
  });
  return sumLanes(sums);
}

// With P the probabilities, worked out again from the log-sum-exps, and M the dropout factors:
// dV = (P M)ᵀ dO, dS = P (M dO Vᵀ - dO·O), dQ = dS K and dK = dSᵀ Q, the last two times the scale.
void attentionBackward(Workspace& workspace, const AttentionArgs& args, const float* outputGradient,
                       float* qkvGradient) {
  AttentionTask::forEach(workspace, args, 9, [&](AttentionTask& task) {
    const int64_t headSize = task.headSize, stride = task.stripStride;
    const Panels keysT = task.pack(task.take(), task.keyData, args.keyStride, task.keys, true);
    const Panels keys = task.pack(task.take(), task.keyData, args.keyStride, task.keys, false);
    const Panels valuesT = task.pack(task.take(), task.valueData, args.keyStride, task.keys, true);
    float *probabilities = task.take(), *scoreGradients = task.take();
    float *stripQueries = task.take(), *stripGradients = task.take();
    const Target keyGradient = {task.take(), headSize, true}, valueGradient = {task.take(), headSize, true};
    std::memset(keyGradient.data, 0, task.keys * headSize * sizeof(float));
    std::memset(valueGradient.data, 0, task.keys * headSize * sizeof(float));
    const DropoutMask mask = args.mask;
    task.forStrips([&](const AttentionTask::Strip strip) {
      const float *queryData = args.qkv + strip.qkvOffset, *incoming = outputGradient + strip.outputOffset;
      const Panels queries = task.pack(stripQueries, queryData, task.qkvStride, strip.queries, false);
      const Panels gradients = task.pack(stripGradients, incoming, task.outputStride, strip.queries, false);
      const int64_t columns = roundUp(strip.visible, kLanes);
      multiplySmall(strip.queries, columns, headSize, {queryData, task.qkvStride, 1}, keysT,
                    {probabilities, stride, false}, task.scale);
      multiplySmall(strip.queries, columns, headSize, {incoming, task.outputStride, 1}, valuesT,
                    {scoreGradients, stride, false});
      for (int64_t query = 0; query < strip.queries; query++) {
        float *row = probabilities + query * stride, *gradientRow = scoreGradients + query * stride;
        const int64_t seen = strip.visible - strip.queries + query + 1, offset = query * task.outputStride;
        const float logSumExp = args.logSumExp[strip.firstRow + query];
        const float expected = dot(incoming + offset, args.output + strip.outputOffset + offset, headSize);
        fillCausalRow(row, seen, strip.visible,
                      [&](int64_t key) ALWAYS_INLINE { return exponential(load(row + key) - logSumExp); });
        fillCausalRow(gradientRow, seen, strip.visible, [&](int64_t key) ALWAYS_INLINE {
          const Floats probability = load(row + key);
          Floats gradient = load(gradientRow + key);
          if (mask.threshold) {
            const Floats factors = dropoutFactors(mask, strip.firstRow + query, key);
            store(row + key, probability * factors);
            gradient *= factors;
          }
          return probability * (gradient - expected);
        });
      }
      multiplySmall(strip.visible, headSize, strip.queries, {probabilities, 1, stride}, gradients, valueGradient);
      multiplySmall(strip.visible, headSize, strip.queries, {scoreGradients, 1, stride}, queries, keyGradient,
                    task.scale);
      multiplySmall(strip.queries, headSize, strip.visible, {scoreGradients, stride, 1}, keys,
                    {qkvGradient + strip.qkvOffset, task.qkvStride, false}, task.scale);
    });
    for (int64_t key = 0; key < task.keys; key++) {
      float* target = qkvGradient + key * task.qkvStride;
      std::memcpy(target + (task.keyData - args.qkv), keyGradient.data + key * headSize, headSize * sizeof(float));
      std::memcpy(target + (task.valueData - args.qkv), valueGradient.data + key * headSize, headSize * sizeof(float));
    }
  });
}

}  // namespace
}  // namespace offramp

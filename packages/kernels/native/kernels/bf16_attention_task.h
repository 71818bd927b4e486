#pragma once

#include "parallel.h"
#include "squares.h"

// How attention in bf16 is shared out. As in attention_task.h, a task takes one key and value head of one
// sequence, with the query heads that read it.
namespace offramp {
namespace {

// One head's rows of one sequence.
struct HeadRows {
  int64_t offset, stride;
  int64_t next;  // from here to the head that this thread will probably take next

  int64_t at(int64_t row) const { return offset + row * stride; }
};

// Panels as packSquares lays them out. A panel's rounds are contiguous.
struct Squares {
  float* data;
  int64_t steps;

  float* at(int64_t line, int64_t depth = 0) const { return data + line * steps + depth / 2 * kSquarePanel; }
};

class Bf16AttentionTask {
 public:
  // Calls body(task) for every task, with scratch for `pieces` calls of take().
  template <typename Unit, typename Body>
  static void forEach(Workspace& workspace, const AttentionArgs& args, int64_t pieces, const Body& body) {
    float* const* scratch = workspace.threadScratch(pieces * pieceWords(args));
    workspace.forEach(args.sequences * args.shape.kvHeads, [&](int64_t index, int thread) {
      [[maybe_unused]] const typename Unit::Claim claim;
      Bf16AttentionTask task(args, index, scratch[thread]);
      body(task);
    });
  }

  // Room for a strip, or for a head's rows in fp32, either way round.
  float* take() { return (scratch_ += pieceWords(args_)) - pieceWords(args_); }

  // A head as one side of a product that sums over its elements or, if `overRows`, over its rows.
  template <bool Left>
  Squares pack(float* target, const float* array, HeadRows head, bool overRows) const {
    const Operand operand = {array + head.offset, head.stride, !overRows, overRows ? headSize : length,
                             overRows ? length : headSize};
    const Squares squares = {target, roundUp(operand.depth, kSquarePanel) / 2};
    packSquares<Left>(operand, target, squares.steps);
    return squares;
  }

  HeadRows queries(int64_t head) const { return rowsOf(packedStride(), 0, head, args_.shape.heads); }
  HeadRows keys() const { return rowsOf(packedStride(), args_.shape.heads, kvHead_, args_.shape.kvHeads); }
  HeadRows values() const {
    return rowsOf(packedStride(), args_.shape.heads + args_.shape.kvHeads, kvHead_, args_.shape.kvHeads);
  }
  HeadRows outputs(int64_t head) const { return rowsOf(args_.shape.heads * headSize, 0, head, args_.shape.heads); }
  DropoutMask mask() const { return args_.maskOf(sequence_); }

  // Of the log-sum-exps and the dropout mask.
  int64_t firstRow(int64_t head) const { return (sequence_ * args_.shape.heads + head) * length; }

  // A head's rows are short and far apart, so the hardware does not fetch them in time.
  ALWAYS_INLINE void fetchNext(const float* array, HeadRows head, int64_t row) const {
    const float* source = array + head.at(row) + head.next;
    for (int64_t index = 0; index < headSize; index += kLineFloats) __builtin_prefetch(source + index, 0, 2);
  }

  // A panel of the head's rows, from `first` on, gets factor(row) * left · right over `depth` from `firstDepth` on.
  template <typename Unit, typename Factor>
  void multiplyToRows(const float* left, Squares right, int64_t firstDepth, int64_t depth, float* array, HeadRows head,
                      int64_t first, bool accumulate, const Factor& factor) const {
    alignas(64) float sums[kSquarePanel * kSquarePanel];
    for (int64_t column = 0; column < headSize; column += kSquarePanel) {
      Unit::multiplyPanels(left, right.at(column, firstDepth), depth, sums, kSquarePanel);
      for (int64_t row = 0; row < smaller(kSquarePanel, length - first); row++) {
        float* target = array + head.at(first + row) + column;
        forVectors(smaller(kSquarePanel, headSize - column), [&](int64_t index, int count) ALWAYS_INLINE {
          const Floats earlier = accumulate ? load(target + index, count) : Floats{};
          store(target + index, multiplyAdd(load(sums + row * kSquarePanel + index), splat(factor(row)), earlier),
                count);
        });
      }
    }
  }

  const int64_t length, headSize;
  const int64_t paddedLength, paddedSize;  // in whole panels
  const int64_t stripStride;
  const int64_t firstHead, endHead;  // the query heads that read this task's keys
  const float scale;

 private:
  Bf16AttentionTask(const AttentionArgs& args, int64_t task, float* scratch)
      : length(args.length),
        headSize(args.shape.headSize),
        paddedLength(roundUp(length, kSquarePanel)),
        paddedSize(roundUp(headSize, kSquarePanel)),
        stripStride(paddedLength + kLineFloats),
        firstHead(task % args.shape.kvHeads * (args.shape.heads / args.shape.kvHeads)),
        endHead(firstHead + args.shape.heads / args.shape.kvHeads),
        scale(args.scale),
        args_(args),
        sequence_(task / args.shape.kvHeads),
        kvHead_(task % args.shape.kvHeads),
        scratch_(scratch) {}

  static int64_t pieceWords(const AttentionArgs& args) {
    return (roundUp(args.length, kSquarePanel) + kLineFloats) * roundUp(args.shape.headSize, kSquarePanel);
  }

  int64_t packedStride() const { return (args_.shape.heads + 2 * args_.shape.kvHeads) * headSize; }

  HeadRows rowsOf(int64_t stride, int64_t headsBefore, int64_t head, int64_t heads) const {
    const int64_t next = head + 1 < heads ? headSize : length * stride - head * headSize;
    return {sequence_ * length * stride + (headsBefore + head) * headSize, stride, next};
  }

  const AttentionArgs& args_;
  const int64_t sequence_, kvHead_;
  float* scratch_;
};

}  // namespace
}  // namespace offramp

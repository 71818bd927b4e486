#pragma once

#include "narrow.h"
#include "parallel.h"
#include "slices.h"

// The matrix product. For each block of the depth, the smaller operand is packed once for all threads, and each task
// packs its own slice of the larger one, so that the bulk of the data is read once and then stays in that core's cache.
// A Tiling (register_tiling.h, say) says how blocks are packed and multiplied.
namespace offramp {
namespace {

// Bounds the scratch memory, and keeps the shared operand in L3.
constexpr int64_t kSharedLines = 3072;

// One block of the depth.
struct Operands {
  Operand left, right;
};

// Multiplies one block of the depth, for a part of the output that is small enough for its shared operand.
template <typename Tiling>
class PackedProduct {
 public:
  // `following` is the next block, which may be empty.
  PackedProduct(const Operands& operands, const Operands& following, const Target& target)
      : left_(operands.left),
        right_(operands.right),
        following_(following),
        target_(target),
        steps_(divideUp(left_.depth, Tiling::kStepDepth)),
        lineWords_(Tiling::lineWords(steps_)),
        blockColumns_(larger(1, Tiling::kRightBlockWords / steps_ / kPanelColumns) * kPanelColumns) {}

  // `upperOnly` leaves out most of what lies below the diagonal, and the more of it the shorter the tasks are.
  void shareRight(Workspace& workspace, bool upperOnly) const {
    const int threads = workspace.threads();
    float* shared = workspace.sharedScratch(roundUp(right_.lines, kPanelColumns) * lineWords_);
    float* const* owned = workspace.threadScratch(larger(kTaskRows * lineWords_, widenedFloats()));
    const Slices columns(right_.lines, kPanelColumns, 4 * kPanelColumns, threads);
    const int64_t triangleRows = smaller(Tiling::kTriangleTaskRows, roundUp(divideUp(left_.lines, 12), kPanelRows));
    const Slices rows(left_.lines, kPanelRows, upperOnly ? triangleRows : kTaskRows, threads, true);
    workspace.forEach(columns.count(), [&](int64_t task, int thread) {
      packRight(columns.of(right_, task), shared + columns.firstLine(task) * lineWords_, owned[thread]);
    });
    workspace.forEach(rows.count(), [&](int64_t task, int thread) {
      const Operand slice = rows.of(left_, task);
      if (slice.lines <= 0) return;
      float* own = owned[thread];
      Tiling::packLeft(slice, own, lineWords_);
      Lookahead lookahead = planLookahead(rows, task, threads, left_, following_.left, following_.right);
      const int64_t firstColumn = upperOnly ? rows.firstLine(task) / kPanelColumns * kPanelColumns : 0;
      for (int64_t column = firstColumn; column < right_.lines; column += blockColumns_) {
        multiply(own, rows.firstLine(task), slice.lines, shared + column * lineWords_, column,
                 smaller(blockColumns_, right_.lines - column), lookahead);
      }
    });
  }

  void shareLeft(Workspace& workspace) const {
    const int threads = workspace.threads();
    float* shared = workspace.sharedScratch(roundUp(left_.lines, Tiling::kBandRows) * lineWords_);
    float* const* owned = workspace.threadScratch(blockColumns_ * lineWords_ + widenedFloats());
    const Slices rows(left_.lines, Tiling::kBandRows, 4 * kTaskRows, threads);
    // Slices of a single panel go by halves, or an odd number of them would leave a thread idle.
    const int64_t granule = blockColumns_ == kPanelColumns ? kPanelColumns / 2 : kPanelColumns;
    const Slices columns(right_.lines, granule, blockColumns_, threads, true);
    workspace.forEach(rows.count(), [&](int64_t task, int) {
      Tiling::packLeft(rows.of(left_, task), shared + rows.firstLine(task) * lineWords_, lineWords_);
    });
    workspace.forEach(columns.count(), [&](int64_t task, int thread) {
      const Operand slice = columns.of(right_, task);
      if (slice.lines <= 0) return;
      float* own = owned[thread];
      packRight(slice, own, own + blockColumns_ * lineWords_);
      Lookahead lookahead = planLookahead(columns, task, threads, right_, following_.right, following_.left);
      multiply(shared, 0, left_.lines, own, columns.firstLine(task), slice.lines, lookahead);
    });
  }

 private:
  int64_t widenedFloats() const { return right_.narrow ? kWidenedLines * (right_.depth + kLineFloats) : 0; }

  void packRight(const Operand& slice, float* packed, float* scratch) const {
    if (!slice.narrow) return Tiling::packRight(slice, packed, lineWords_);
    for (int64_t line = 0; line < slice.lines; line += kWidenedLines) {
      const Operand part = widened(slice.block(line, kWidenedLines, 0, slice.depth), scratch);
      Tiling::packRight(part, packed + line * lineWords_, lineWords_);
    }
  }

  // The slice that this thread will probably pack next, and the task's part of what all will want after this block.
  Lookahead planLookahead(const Slices& slices, int64_t task, int threads, const Operand& sliced,
                          const Operand& nextSliced, const Operand& nextShared) const {
    const Operand next =
        slices.endsShare(task) ? slices.of(nextSliced, slices.firstOfShare(task)) : slices.of(sliced, task + 1);
    // A thread packs the same share of the shared operand's lines as it has of the tasks.
    const int64_t shareLines = divideUp(nextShared.lines, threads);
    const Operand share = nextShared.block(slices.thread(task) * shareLines, shareLines, 0, nextShared.depth);
    const Runs urgent = next.runs(), later = slices.partOf(share.runs(), task);
    const int64_t outputs = slices.of(sliced, task).lines * (left_.lines + right_.lines - sliced.lines);
    return {urgent, later, urgent.lines() + later.lines(), outputs * steps_};
  }

  void multiply(const float* left, int64_t firstRow, int64_t rows, const float* right, int64_t firstColumn,
                int64_t columns, Lookahead& lookahead) const {
    Tiling::multiply(
        {rows, columns, steps_, lineWords_, left, right, left_.alongDepth, target_.at(firstRow, firstColumn)},
        lookahead);
  }

  static constexpr int64_t kPanelRows = Tiling::kPanelRows, kPanelColumns = Tiling::kPanelColumns;
  static constexpr int64_t kTaskRows = Tiling::kTaskRows;
  // Whole panels, and a whole cache line of narrow numbers.
  static constexpr int64_t kWidenedLines = roundUp(2 * kLineFloats, kPanelColumns);

  Operand left_, right_;
  Operands following_;
  Target target_;
  int64_t steps_, lineWords_, blockColumns_;
};

inline void mirrorUpperHalf(Workspace& workspace, float* matrix, int64_t side, int64_t stride) {
  parallelRuns(workspace, side, kLanes, [=](int64_t firstRow, int64_t rows) {
    float* band = matrix + firstRow * stride;
    for (int64_t column = 0; column < firstRow; column += kLanes) {
      Floats square[kLanes];
      UNROLL for (int lane = 0; lane < kLanes; lane++) square[lane] =
          load(matrix + (column + lane) * stride + firstRow, rows);
      transpose(square);
      UNROLL for (int row = 0; row < kLanes; row++) {
        if (row < rows) store(band + row * stride + column, square[row]);
      }
    }
    for (int64_t row = 1; row < rows; row++) {
      for (int64_t above = 0; above < row; above++)
        band[row * stride + firstRow + above] = band[above * stride + firstRow + row];
    }
  });
}

template <typename Tiling>
void matmul(Workspace& workspace, const MatmulArgs& args) {
  const Operand left = {args.left.data, args.left.stride, !args.left.transposed, args.rows, args.depth};
  const Operand right = {args.right.data, args.right.stride, args.right.transposed,
                         args.columns,    args.depth,        args.right.narrow};
  const bool shareRight = args.columns <= args.rows;
  const int64_t partRows = shareRight ? args.rows : kSharedLines;
  const int64_t partColumns = shareRight ? kSharedLines : args.columns;
  // Even blocks that depend on the depth alone, so the order of each sum does too.
  const int64_t blocks = divideUp(args.depth, Tiling::kMaxSteps * Tiling::kStepDepth);
  const int64_t blockDepth = roundUp(divideUp(args.depth, blocks), Tiling::kDepthMultiple);
  const Target whole = {args.output, args.outputStride, args.scale, args.addend, args.addendScale, args.bias};
  for (int64_t row = 0; row < args.rows; row += partRows) {
    for (int64_t column = 0; column < args.columns; column += partColumns) {
      Target target = whole.at(row, column);
      const auto blockAt = [&](int64_t depth) -> Operands {
        return {left.block(row, partRows, depth, blockDepth), right.block(column, partColumns, depth, blockDepth)};
      };
      for (int64_t depth = 0; depth < args.depth; depth += blockDepth) {
        const PackedProduct<Tiling> product(blockAt(depth), blockAt(depth + blockDepth), target);
        shareRight ? product.shareRight(workspace, args.symmetric && column == 0) : product.shareLeft(workspace);
        // Later blocks add to what the first one wrote.
        target.addend = target.output;
        target.addendScale = 1;
        target.bias = nullptr;
      }
    }
  }
  if (args.symmetric) mirrorUpperHalf(workspace, args.output, args.rows, args.outputStride);
}

}  // namespace
}  // namespace offramp

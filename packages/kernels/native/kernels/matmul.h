#pragma once

#include "pack.h"
#include "parallel.h"

// The matrix product. For each block of the depth, the smaller operand is packed once for all threads, and each task
// packs its own slice of the larger one, so that the bulk of the data is read once and then stays in that core's cache.
namespace offramp {
namespace {

// A left panel of kMaxSteps stays in L1 while it meets a block of right panels, which stays in L2.
constexpr int64_t kMaxSteps = kLanes == 16 ? 512 : 256;
constexpr int64_t kRightBlockWords = kLanes == 16 ? 48 * 1024 : 32 * 1024;
constexpr int64_t kTaskRows = 16 * kTileRows;
// Bounds the scratch memory, and keeps the shared operand in L3.
constexpr int64_t kSharedLines = 3072;

// An operand's lines in even slices of whole panels, the same number for every thread.
class Slices {
 public:
  Slices(int64_t lines, int64_t panelLines, int64_t maxLines, int threads)
      : panelLines_(panelLines),
        panels_(divideUp(lines, panelLines)),
        count_(smaller(panels_, roundUp(divideUp(lines, maxLines), threads))) {}

  int64_t count() const { return count_; }
  int64_t firstLine(int64_t slice) const { return panels_ * slice / count_ * panelLines_; }
  Operand of(const Operand& operand, int64_t slice) const {
    return operand.block(firstLine(slice), firstLine(slice + 1) - firstLine(slice), 0, operand.depth);
  }

 private:
  int64_t panelLines_, panels_, count_;
};

// One block of the depth.
struct Operands {
  Operand left, right;
};

// Multiplies one block of the depth, for a part of the output that is small enough for its shared operand.
template <Format F>
class PackedProduct {
 public:
  // `following` is the next block, which may be empty.
  PackedProduct(const Operands& operands, const Operands& following, const Tile& epilogue)
      : left_(operands.left), right_(operands.right), following_(following), corner_(epilogue) {
    corner_.steps = divideUp(left_.depth, kDepthPerStep<F>);
    // An odd number of cache lines, so that the rows of a panel fall in different sets.
    lineWords_ = roundUp(corner_.steps, kLineFloats) | kLineFloats;
    corner_.leftRowStride = left_.alongDepth ? lineWords_ : 1;
    corner_.leftStepStride = left_.alongDepth ? 1 : kTileRows;
    corner_.rightStepStride = kTileColumns;
    blockColumns_ = larger(1, kRightBlockWords / corner_.steps / kTileColumns) * kTileColumns;
  }

  void shareRight(Workspace& workspace) const {
    const int threads = workspace.threads();
    float* shared = workspace.sharedScratch(roundUp(right_.lines, kTileColumns) * lineWords_);
    float* const* owned = workspace.threadScratch(kTaskRows * lineWords_);
    const Slices columns(right_.lines, kTileColumns, 4 * kTileColumns, threads);
    const Slices rows(left_.lines, kTileRows, kTaskRows, threads);
    parallelTasks(workspace, columns.count(), [&](int64_t task, int) {
      packRight<F>(columns.of(right_, task), shared + columns.firstLine(task) * lineWords_, lineWords_);
    });
    parallelTasks(workspace, rows.count(), [&](int64_t task, int thread) {
      const Operand slice = rows.of(left_, task);
      float* own = owned[thread];
      packLeft<F>(slice, own, lineWords_);
      Lookahead lookahead = planLookahead(rows, task, threads, left_, following_.left, following_.right);
      for (int64_t column = 0; column < right_.lines; column += blockColumns_) {
        multiply(own, rows.firstLine(task), slice.lines, shared + column * lineWords_, column,
                 smaller(blockColumns_, right_.lines - column), lookahead);
      }
    });
  }

  void shareLeft(Workspace& workspace) const {
    const int threads = workspace.threads();
    float* shared = workspace.sharedScratch(roundUp(left_.lines, kTileRows) * lineWords_);
    float* const* owned = workspace.threadScratch(blockColumns_ * lineWords_);
    const Slices rows(left_.lines, kTileRows, 4 * kTaskRows, threads);
    const Slices columns(right_.lines, kTileColumns, blockColumns_, threads);
    parallelTasks(workspace, rows.count(), [&](int64_t task, int) {
      packLeft<F>(rows.of(left_, task), shared + rows.firstLine(task) * lineWords_, lineWords_);
    });
    parallelTasks(workspace, columns.count(), [&](int64_t task, int thread) {
      const Operand slice = columns.of(right_, task);
      float* own = owned[thread];
      packRight<F>(slice, own, lineWords_);
      Lookahead lookahead = planLookahead(columns, task, threads, right_, following_.right, following_.left);
      multiply(shared, 0, left_.lines, own, columns.firstLine(task), slice.lines, lookahead);
    });
  }

 private:
  // The slice that this thread will probably pack next, and the task's part of what all will want after this block.
  Lookahead planLookahead(const Slices& slices, int64_t task, int threads, const Operand& sliced,
                          const Operand& nextSliced, const Operand& nextShared) const {
    const int64_t tasksInShare = larger(1, slices.count() / threads);
    const bool endsShare = (task + 1) % tasksInShare == 0;
    const Operand next = endsShare ? slices.of(nextSliced, task + 1 - tasksInShare) : slices.of(sliced, task + 1);
    // A thread packs the same share of the shared operand's lines as it has of the tasks.
    const int64_t shareLines = divideUp(nextShared.lines, threads);
    const Operand share = nextShared.block(task / tasksInShare * shareLines, shareLines, 0, nextShared.depth);
    return {next.runs(), share.runs().part(task % tasksInShare, tasksInShare)};
  }

  void multiply(const float* left, int64_t firstRow, int64_t rows, const float* right, int64_t firstColumn,
                int64_t columns, Lookahead& lookahead) const {
    Tile tile = corner_;
    const int64_t offset = firstRow * tile.outputStride + firstColumn;
    tile.left = left;
    tile.right = right;
    tile.output += offset;
    if (tile.addend) tile.addend += offset;
    if (tile.bias) tile.bias += firstColumn;
    multiplyBlock<F == Format::kBf16Pair>(tile, rows, columns, kTileRows * lineWords_, kTileColumns * lineWords_,
                                          lookahead);
  }

  Operand left_, right_;
  Operands following_;
  Tile corner_;
  int64_t lineWords_, blockColumns_;
};

template <Format F>
void matmulIn(Workspace& workspace, const MatmulArgs& args) {
  const Operand left = {args.left.data, args.left.stride, !args.left.transposed, args.rows, args.depth};
  const Operand right = {args.right.data, args.right.stride, args.right.transposed, args.columns, args.depth};
  const bool shareRight = args.columns <= args.rows;
  const int64_t partRows = shareRight ? args.rows : kSharedLines;
  const int64_t partColumns = shareRight ? kSharedLines : args.columns;
  // Even blocks that depend on the depth alone, so the order of each sum does too.
  const int64_t blocks = divideUp(args.depth, kMaxSteps * kDepthPerStep<F>);
  const int64_t blockDepth = roundUp(divideUp(args.depth, blocks), 2 * kLineFloats);
  for (int64_t row = 0; row < args.rows; row += partRows) {
    for (int64_t column = 0; column < args.columns; column += partColumns) {
      const int64_t offset = row * args.outputStride + column;
      Tile epilogue = {};
      epilogue.output = args.output + offset;
      epilogue.outputStride = args.outputStride;
      epilogue.scale = args.scale;
      epilogue.addend = args.addend ? args.addend + offset : nullptr;
      epilogue.addendScale = args.addendScale;
      epilogue.bias = args.bias ? args.bias + column : nullptr;
      const auto blockAt = [&](int64_t depth) -> Operands {
        return {left.block(row, partRows, depth, blockDepth), right.block(column, partColumns, depth, blockDepth)};
      };
      for (int64_t depth = 0; depth < args.depth; depth += blockDepth) {
        const PackedProduct<F> product(blockAt(depth), blockAt(depth + blockDepth), epilogue);
        shareRight ? product.shareRight(workspace) : product.shareLeft(workspace);
        // Later blocks add to what the first one wrote.
        epilogue.addend = epilogue.output;
        epilogue.addendScale = 1;
        epilogue.bias = nullptr;
      }
    }
  }
}

void matmul(Workspace& workspace, const MatmulArgs& args) {
  if (!args.bf16) return matmulIn<Format::kFp32>(workspace, args);
#if defined(__AVX512BF16__)
  matmulIn<Format::kBf16Pair>(workspace, args);
#else
  matmulIn<Format::kBf16>(workspace, args);
#endif
}

}  // namespace
}  // namespace offramp

#pragma once

#include "pack.h"
#include "parallel.h"

// The matrix product. For each block of the depth, the smaller operand is packed once for all threads, and each task
// packs its own slice of the larger one, so that the bulk of the data is read once and then stays in that core's cache.
namespace offramp {
namespace {

// A left panel of kMaxSteps stays in L1 while it meets a block of right panels, which stays in L2.
constexpr int64_t kMaxSteps = kLanes == 16 ? 512 : 256;
constexpr int64_t kRightBlockWords = kLanes == 16 ? 96 * 1024 : 32 * 1024;
constexpr int64_t kTaskRows = 96;
// Bounds the scratch memory, and keeps the shared operand in L3.
constexpr int64_t kSharedLines = 3072;

// One block of the depth, and a part of the output small enough for its shared operand.
template <Format F>
class PackedProduct {
 public:
  PackedProduct(const Operand& left, const Operand& right, const Tile& epilogue)
      : left_(left), right_(right), corner_(epilogue) {
    corner_.steps = divideUp(left.depth, kDepthPerStep<F>);
    // An odd number of cache lines, so that the rows of a panel fall in different sets.
    lineWords_ = roundUp(corner_.steps, 16) | 16;
    corner_.leftRowStride = left.alongDepth ? lineWords_ : 1;
    corner_.leftStepStride = left.alongDepth ? 1 : kTileRows;
    corner_.rightStepStride = kTileColumns;
    blockColumns_ = larger(1, kRightBlockWords / corner_.steps / kTileColumns) * kTileColumns;
  }

  void shareRight(Workspace& workspace) const {
    const int64_t sharedWords = roundUp(right_.lines, kTileColumns) * lineWords_, taskWords = kTaskRows * lineWords_;
    float* shared = workspace.scratch(sharedWords + workspace.threads() * taskWords);
    forSlices(workspace, right_, kTileColumns, 4 * kTileColumns, [&](const Operand& slice, int64_t first, int) {
      packRight<F>(slice, shared + first * lineWords_, lineWords_);
    });
    forSlices(workspace, left_, kTileRows, kTaskRows, [&](const Operand& slice, int64_t first, int thread) {
      float* own = shared + sharedWords + thread * taskWords;
      packLeft<F>(slice, own, lineWords_);
      for (int64_t column = 0; column < right_.lines; column += blockColumns_) {
        multiply(own, first, slice.lines, shared + column * lineWords_, column,
                 smaller(blockColumns_, right_.lines - column));
      }
    });
  }

  void shareLeft(Workspace& workspace) const {
    const int64_t sharedWords = roundUp(left_.lines, kTileRows) * lineWords_, taskWords = blockColumns_ * lineWords_;
    float* shared = workspace.scratch(sharedWords + workspace.threads() * taskWords);
    forSlices(workspace, left_, kTileRows, kTaskRows, [&](const Operand& slice, int64_t first, int) {
      packLeft<F>(slice, shared + first * lineWords_, lineWords_);
    });
    forSlices(workspace, right_, kTileColumns, blockColumns_, [&](const Operand& slice, int64_t first, int thread) {
      float* own = shared + sharedWords + thread * taskWords;
      packRight<F>(slice, own, lineWords_);
      multiply(shared, 0, left_.lines, own, first, slice.lines);
    });
  }

 private:
  // Calls body(slice, firstLine, thread) for even slices of whole panels, the same number for every thread.
  template <typename Body>
  static void forSlices(Workspace& workspace, const Operand& operand, int64_t panelLines, int64_t maxLines,
                        const Body& body) {
    const int64_t panels = divideUp(operand.lines, panelLines);
    const int64_t tasks = smaller(panels, roundUp(divideUp(operand.lines, maxLines), workspace.threads()));
    parallelTasks(workspace, tasks, [&](int64_t task, int thread) {
      const int64_t first = panels * task / tasks * panelLines, end = panels * (task + 1) / tasks * panelLines;
      body(operand.block(first, end - first, 0, operand.depth), first, thread);
    });
  }

  void multiply(const float* left, int64_t firstRow, int64_t rows, const float* right, int64_t firstColumn,
                int64_t columns) const {
    Tile tile = corner_;
    const int64_t offset = firstRow * tile.outputStride + firstColumn;
    tile.left = left;
    tile.right = right;
    tile.output += offset;
    if (tile.addend) tile.addend += offset;
    if (tile.bias) tile.bias += firstColumn;
    multiplyBlock<F == Format::kBf16Pair>(tile, rows, columns, kTileRows * lineWords_, kTileColumns * lineWords_);
  }

  Operand left_, right_;
  Tile corner_;
  int64_t lineWords_, blockColumns_;
};

template <Format F>
void matmulIn(Workspace& workspace, const MatmulArgs& args) {
  const Operand left = {args.left, args.leftTransposed ? args.rows : args.depth, !args.leftTransposed, args.rows,
                        args.depth};
  const Operand right = {args.right, args.rightTransposed ? args.depth : args.columns, args.rightTransposed,
                         args.columns, args.depth};
  const bool shareRight = args.columns <= args.rows;
  const int64_t partRows = shareRight ? args.rows : kSharedLines,
                partColumns = shareRight ? kSharedLines : args.columns;
  // Even blocks that depend on the depth alone, so the order of each sum does too.
  const int64_t blockDepth = roundUp(divideUp(args.depth, divideUp(args.depth, kMaxSteps * kDepthPerStep<F>)), 32);
  for (int64_t row = 0; row < args.rows; row += partRows) {
    for (int64_t column = 0; column < args.columns; column += partColumns) {
      const int64_t offset = row * args.columns + column;
      Tile epilogue = {};
      epilogue.output = args.output + offset;
      epilogue.outputStride = args.columns;
      epilogue.scale = args.scale;
      epilogue.addend = args.addend ? args.addend + offset : nullptr;
      epilogue.addendScale = args.addendScale;
      epilogue.bias = args.bias ? args.bias + column : nullptr;
      for (int64_t depth = 0; depth < args.depth; depth += blockDepth) {
        const PackedProduct<F> product(left.block(row, partRows, depth, blockDepth),
                                       right.block(column, partColumns, depth, blockDepth), epilogue);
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

#pragma once

#include "pack.h"

namespace offramp {
namespace {

// How matmul.h packs and multiplies when the sums are kept in vector registers.
template <Format F>
struct RegisterTiling {
  static constexpr int64_t kPanelRows = kTileRows, kPanelColumns = kTileColumns, kStepDepth = kDepthPerStep<F>;
  // A left panel of kMaxSteps stays in L1 while it meets a block of right panels, which stays in L2.
  static constexpr int64_t kMaxSteps = kLanes == 16 ? 512 : 256;
  static constexpr int64_t kRightBlockWords = kLanes == 16 ? 48 * 1024 : 32 * 1024;
  static constexpr int64_t kTaskRows = 16 * kTileRows;

  // An odd number of cache lines, so that the rows of a panel fall in different sets.
  static int64_t lineWords(int64_t steps) { return roundUp(steps, kLineFloats) | kLineFloats; }

  static void packLeft(const Operand& operand, float* packed, int64_t lineWords) {
    if (operand.alongDepth) return packRows<F>(operand, packed, lineWords);
    packNarrowPanels<F>(operand, packed, kTileRows * lineWords);
  }

  static void packRight(const Operand& operand, float* packed, int64_t lineWords) {
    packWidePanels<F>(operand, packed, kTileColumns * lineWords);
  }

  static void multiply(const PackedBlock& block, Lookahead& lookahead) {
    const bool inRows = block.leftAlongDepth;
    const int64_t rows = block.rows / kTileRows * kTileRows, columns = block.columns / kTileColumns * kTileColumns;
    for (int64_t row = 0; row < rows; row += kTileRows) {
      for (int64_t column = 0; column < columns; column += kTileColumns) {
        (inRows ? multiplyWholeTile<true> : multiplyWholeTile<false>)(block, row, column, lookahead.current());
      }
    }
    const auto multiplyEdge = [&](int64_t row, int64_t column, int64_t height, int64_t width) {
      multiplyBlock<kPaired>(tileAt(block, row, column, inRows), height, width, kTileRows * block.lineWords,
                             kTileColumns * block.lineWords);
    };
    multiplyEdge(0, columns, rows, block.columns - columns);
    multiplyEdge(rows, 0, block.rows - rows, block.columns);
  }

 private:
  static constexpr bool kPaired = F == Format::kBf16Pair;

  ALWAYS_INLINE static Tile tileAt(const PackedBlock& block, int64_t row, int64_t column, bool inRows) {
    return {block.steps, block.left + row * block.lineWords, inRows ? block.lineWords : 1, inRows ? 1 : kTileRows,
            block.right + column * block.lineWords, kTileColumns, block.target.at(row, column)};
  }

  // With the strides known, the loop's state and the lookahead's all fit in registers.
  template <bool InRows>
  __attribute__((noinline)) static void multiplyWholeTile(const PackedBlock& block, int64_t row, int64_t column, Runs& upcoming) {
    sumTile<kPaired, kTileRows, kTileVectors>(tileAt(block, row, column, InRows), kLanes, &upcoming);
  }
};

}  // namespace
}  // namespace offramp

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
    const Tile corner = {block.steps,  block.left,  inRows ? block.lineWords : 1, inRows ? 1 : kTileRows, block.right,
                         kTileColumns, block.target};
    multiplyBlock<F == Format::kBf16Pair>(corner, block.rows, block.columns, kTileRows * block.lineWords,
                                          kTileColumns * block.lineWords, lookahead);
  }
};

}  // namespace
}  // namespace offramp

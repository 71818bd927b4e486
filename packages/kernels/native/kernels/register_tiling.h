#pragma once

#include "pack.h"

namespace offramp {
namespace {

// Packs operands whose numbers are each rounded alone. int16_pack.h has the other kind.
template <Format F>
struct FloatPacker {
  static constexpr Multiply kMultiply = F == Format::kBf16Pair ? Multiply::kBf16Pairs : Multiply::kFloats;
  static constexpr int64_t kStepDepth = kDepthPerStep<F>, kStepMultiple = 1, kExtraSteps = 0;

  static constexpr auto rows = packRows<F>, transposed = packTransposed<F>;
  template <int Width>
  static constexpr auto acrossLines = packAcrossLines<F, Width>;
};

// How matmul.h packs and multiplies when the sums are kept in vector registers.
template <typename Packer>
struct RegisterTiling {
  static constexpr int64_t kPanelRows = kTileRows, kPanelColumns = kTileColumns, kStepDepth = Packer::kStepDepth;
  static constexpr int64_t kDepthMultiple = 2 * kLineFloats;
  // A left panel of kMaxSteps stays in L1 while it meets a block of right panels, which stays in L2.
  static constexpr int64_t kMaxSteps = kLanes == 16 ? 512 : 256;
  static constexpr int64_t kRightBlockWords = kLanes == 16 ? 48 * 1024 : 32 * 1024;
  // Left rows that are packed together when they are not contiguous: whole vectors, and whole panels too.
  static constexpr int64_t kBandRows = 3 * kLanes;
  static constexpr int64_t kTaskRows = 16 * kTileRows, kTriangleTaskRows = kTaskRows;
  static_assert(kBandRows % kTileRows == 0 && kTaskRows % kBandRows == 0);

  // An odd number of cache lines, so that the rows of a panel fall in different sets.
  static int64_t lineWords(int64_t steps) {
    return roundUp(padded(steps) + Packer::kExtraSteps, kLineFloats) | kLineFloats;
  }

  static void packLeft(const Operand& operand, float* packed, int64_t lineWords) {
    if (operand.alongDepth) return Packer::rows(operand, packed, lineWords);
    Packer::template acrossLines<kBandRows>(operand, packed, kBandRows * lineWords);
  }

  static void packRight(const Operand& operand, float* packed, int64_t lineWords) {
    if (operand.alongDepth) return Packer::transposed(operand, packed, kTileColumns * lineWords);
    Packer::template acrossLines<kTileColumns>(operand, packed, kTileColumns * lineWords);
  }

  static void multiply(const PackedBlock& block, Lookahead& lookahead) {
    const bool inRows = block.leftAlongDepth;
    for (int64_t row = 0; row < block.rows; row += kTileRows) {
      const int64_t height = smaller(kTileRows, block.rows - row);
      int64_t column = 0;
      for (; height == kTileRows && column + kTileColumns <= block.columns; column += kTileColumns) {
        (inRows ? multiplyWholeTile<true> : multiplyWholeTile<false>)(block, row, column, lookahead.current());
      }
      if (column == block.columns) continue;
      multiplyAlongRows<Packer::kMultiply>(tileAt(block, row, column, inRows), height, block.columns - column,
                                           kTileColumns * block.lineWords);
    }
  }

 private:
  static int64_t padded(int64_t steps) { return roundUp(steps, Packer::kStepMultiple); }

  ALWAYS_INLINE static Tile tileAt(const PackedBlock& block, int64_t row, int64_t column, bool inRows) {
    const int64_t inBand = inRows ? 0 : row % kBandRows;
    return {padded(block.steps),
            block.left + (row - inBand) * block.lineWords + inBand,
            inRows ? block.lineWords : 1,
            inRows ? 1 : kBandRows,
            block.right + column * block.lineWords,
            kTileColumns,
            block.target.at(row, column)};
  }

  // With the strides known, the loop's state and the lookahead's all fit in registers.
  template <bool InRows>
  __attribute__((noinline)) static void multiplyWholeTile(const PackedBlock& block, int64_t row, int64_t column,
                                                          Runs& upcoming) {
    sumTile<Packer::kMultiply, kTileRows, kTileVectors>(tileAt(block, row, column, InRows), kLanes, &upcoming);
  }
};

}  // namespace
}  // namespace offramp

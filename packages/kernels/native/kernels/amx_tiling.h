#pragma once

#include "amx.h"

namespace offramp {
namespace {

// Finished sums on their way to the output. They are written a few rows at a time while the tile unit works on the
// next.
struct PendingSums {
  const float* sums;  // [kSquarePanel, kSquarePanel]
  Target target;
  int64_t rows = 0;
  int counts[2];

  ALWAYS_INLINE void write(int64_t maxRows) {
    const Floats scale = splat(target.scale), addendScale = splat(target.addendScale);
    for (maxRows = smaller(maxRows, rows); maxRows > 0; maxRows--, rows--, sums += kSquarePanel) {
      UNROLL for (int half = 0; half < 2; half++) {
        const int64_t column = half * kSquare;
        const int count = counts[half];
        Floats result =
            multiplyAdd(load(sums + column), scale, target.bias ? load(target.bias + column, count) : Floats{});
        if (target.addend) result = multiplyAdd(load(target.addend + column, count), addendScale, result);
        store(target.output + column, result, count);
      }
      target = target.at(1, 0);
    }
  }
};

ALWAYS_INLINE inline void fetchRows(const Target& target, int64_t firstRow, int64_t endRow) {
  for (int64_t row = firstRow; row < endRow; row++) {
    UNROLL for (int half = 0; half < 2; half++) {
      const int64_t offset = row * target.stride + half * kSquare;
      __builtin_prefetch(target.output + offset, 0, 2);
      if (target.addend && target.addend != target.output) __builtin_prefetch(target.addend + offset, 0, 2);
    }
  }
}

// How matmul.h packs and multiplies on the tile unit.
struct AmxTiling {
  static constexpr int64_t kPanelRows = kSquarePanel, kPanelColumns = kSquarePanel, kStepDepth = 2;
  static constexpr int64_t kMaxSteps = 256, kDepthMultiple = 2 * kLineFloats, kRightBlockWords = 64 * 1024;
  // Tall tasks read a transposed operand in long runs, which makes a weight's gradient a seventh faster.
  static constexpr int64_t kTaskRows = 8 * kSquarePanel, kTriangleTaskRows = 2 * kSquarePanel;
  static constexpr int64_t kBandRows = kPanelRows;
  // More than this in a round would hold up the tile loads.
  static constexpr int64_t kMaxFetches = 8;

  static int64_t lineWords(int64_t steps) { return roundUp(steps, kSquare); }

  static void packLeft(const Operand& operand, float* packed, int64_t lineWords) {
    packSquares<true>(operand, packed, lineWords);
  }

  static void packRight(const Operand& operand, float* packed, int64_t lineWords) {
    packSquares<false>(operand, packed, lineWords);
  }

  static void multiply(const PackedBlock& block, Lookahead& lookahead) {
    const TileRegisters claim;
    const int64_t rounds = block.lineWords / kSquare, rowsPerRound = divideUp(kSquarePanel, rounds);
    const int64_t fetches = smaller(kMaxFetches, lookahead.linesPerProducts(kSquarePanel * kRoundWords));
    const bool sumsAreFinal = block.target.scale == 1 && !block.target.addend && !block.target.bias;
    alignas(64) float sums[kSquarePanel * kSquarePanel];
    PendingSums pending = {};
    for (int64_t row = 0; row < block.rows; row += kSquarePanel) {
      for (int64_t column = 0; column < block.columns; column += kSquarePanel) {
        const float *left = block.left + row * block.lineWords, *right = block.right + column * block.lineWords;
        const Target target = block.target.at(row, column);
        Runs ahead = lookahead.current();
        clearSums();
        for (int64_t round = 0; round < rounds; round++) {
          multiplyRound(left + round * kRoundWords, right + round * kRoundWords);
          pending.write(rowsPerRound);
          fetchRows(target, round * rowsPerRound, smaller(kSquarePanel, (round + 1) * rowsPerRound));
          for (int64_t fetch = 0; fetch < fetches; fetch++) ahead.fetchLine();
        }
        lookahead.current() = ahead;
        const int64_t rows = smaller(kSquarePanel, block.rows - row), columns = block.columns - column;
        if (sumsAreFinal && rows == kSquarePanel && columns >= kSquarePanel) {
          storeSums(target.output, target.stride);
        } else {
          storeSums(sums, kSquarePanel);
          pending = {sums, target, rows, {lanesOf(columns), lanesOf(columns - kSquare)}};
        }
      }
    }
    pending.write(kSquarePanel);
  }
};

}  // namespace
}  // namespace offramp

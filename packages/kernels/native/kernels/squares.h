#pragma once

#include "pack.h"

// Operands as squares of 16 by 16 bf16 pairs, which is how Intel's tile unit reads them. A round is 16 steps of a
// panel.
namespace offramp {
namespace {

constexpr int64_t kSquare = 16, kSquareWords = kSquare * kSquare, kSquareRowBytes = kSquare * sizeof(float);
constexpr int64_t kSquarePanel = 2 * kSquare, kRoundWords = kSquarePanel * kSquare;

// A panel is, for each 16 steps, a square for each half of its lines. A left square has a row for each line, and a
// right one a row for each step. What lies past the operand's edge is zero.
template <bool AlongDepth, bool RowPerLine>
ALWAYS_INLINE inline void packSquare(const Operand& operand, int64_t line, int64_t step, float* target) {
  const int64_t depth = 2 * step, stride = operand.stride;
  const bool whole = line + kSquare <= operand.lines && depth + 2 * kSquare <= operand.depth;
  const float* source = operand.data + (AlongDepth ? line * stride + depth : depth * stride + line);
  Floats square[kSquare];
  if (whole) {
    UNROLL for (int row = 0; row < kSquare; row++) {
      const float* first = source + (AlongDepth ? row : 2 * row) * stride;
      square[row] =
          AlongDepth ? pairNeighbours(load(first), load(first + kLanes)) : pairLanes(load(first), load(first + stride));
    }
  } else {
    alignas(64) float edge[kSquareWords] = {};
    const int lines = lanesOf(operand.lines - line);
    for (int row = 0; row < (AlongDepth ? lines : lanesOf(divideUp(operand.depth, 2) - step)); row++) {
      store(edge + row * kSquare, AlongDepth
                                      ? wordsAlongDepth<Format::kBf16Pair>(source + row * stride, operand.depth - depth)
                                      : wordsAcrossLines<Format::kBf16Pair>(operand, step + row, line, lines));
    }
    UNROLL for (int row = 0; row < kSquare; row++) square[row] = load(edge + row * kSquare);
  }
  if constexpr (AlongDepth != RowPerLine) transpose(square);
  UNROLL for (int row = 0; row < kSquare; row++) store(target + row * kSquare, square[row]);
}

// Goes through the operand in the order of its memory.
template <bool RowPerLine>
void packSquares(const Operand operand, float* packed, int64_t steps) {
  const int64_t lines = roundUp(operand.lines, kSquarePanel);
  const auto target = [&](int64_t line, int64_t step) ALWAYS_INLINE {
    return packed + line / kSquarePanel * kSquarePanel * steps + step * kSquarePanel + line % kSquarePanel * kSquare;
  };
  if (operand.alongDepth) {
    for (int64_t line = 0; line < lines; line += kSquare) {
      for (int64_t step = 0; step < steps; step += kSquare) {
        packSquare<true, RowPerLine>(operand, line, step, target(line, step));
      }
    }
    return;
  }
  for (int64_t step = 0; step < steps; step += kSquare) {
    for (int64_t line = 0; line < lines; line += kSquare) {
      packSquare<false, RowPerLine>(operand, line, step, target(line, step));
    }
  }
}

}  // namespace
}  // namespace offramp

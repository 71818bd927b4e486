#pragma once

#include "pack.h"

// Products on Intel's tile unit. One instruction multiplies two squares of 16 by 16 bf16 pairs into a square of sums,
// and the eight tile registers hold two by two squares of the output and two squares of each operand.
namespace offramp {
namespace {

constexpr int64_t kSquare = 16, kSquareWords = kSquare * kSquare, kSquareRowBytes = kSquare * sizeof(float);
constexpr int64_t kAmxPanel = 2 * kSquare, kRoundWords = kAmxPanel * kSquare;

// Claims the tile registers while it lives. Giving them back keeps this thread's context switches cheap.
class TileRegisters {
 public:
  TileRegisters() {
    struct alignas(64) {
      uint8_t palette = 1, reserved[15] = {};
      uint16_t rowBytes[16] = {};
      uint8_t rows[16] = {};
    } shapes;
    for (int tile = 0; tile < 8; tile++) {
      shapes.rowBytes[tile] = kSquareRowBytes;
      shapes.rows[tile] = kSquare;
    }
    // GCC's intrinsic declares only the first word of this as read.
    asm volatile("ldtilecfg %0" : : "m"(shapes) : "memory");
  }
  ~TileRegisters() { _tile_release(); }
};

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
  const int64_t lines = roundUp(operand.lines, kAmxPanel);
  const auto target = [&](int64_t line, int64_t step) ALWAYS_INLINE {
    return packed + line / kAmxPanel * kAmxPanel * steps + step * kAmxPanel + line % kAmxPanel * kSquare;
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

// Adds 16 steps of two panels to tiles 0 to 3. Tile loads stall on L2, above all while another thread shares the core,
// so the right panel, which comes from there, is fetched two rounds early.
ALWAYS_INLINE inline void multiplyRound(const float* left, const float* right) {
  const auto fetchQuarter = [&](int quarter) ALWAYS_INLINE {
    const float* early = right + 2 * kRoundWords + quarter * kRoundWords / 4;
    UNROLL for (int word = 0; word < kRoundWords / 4; word += kLineFloats) __builtin_prefetch(early + word);
  };
  _tile_loadd(4, left, kSquareRowBytes);
  _tile_loadd(6, right, kSquareRowBytes);
  _tile_loadd(5, left + kSquareWords, kSquareRowBytes);
  _tile_loadd(7, right + kSquareWords, kSquareRowBytes);
  _tile_dpbf16ps(0, 4, 6);
  fetchQuarter(0);
  _tile_dpbf16ps(2, 5, 6);
  fetchQuarter(1);
  _tile_dpbf16ps(1, 4, 7);
  fetchQuarter(2);
  _tile_dpbf16ps(3, 5, 7);
  fetchQuarter(3);
}

ALWAYS_INLINE inline void clearSums() {
  // GCC's tile loads do not declare the memory that they read, so earlier stores must be kept ahead of them.
  asm volatile("" : : : "memory");
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
}

ALWAYS_INLINE inline void loadSums(const float* sums, int64_t stride) {
  const int64_t rowBytes = stride * sizeof(float);
  asm volatile("" : : : "memory");
  _tile_loadd(0, sums, rowBytes);
  _tile_loadd(1, sums + kSquare, rowBytes);
  _tile_loadd(2, sums + kSquare * stride, rowBytes);
  _tile_loadd(3, sums + kSquare * stride + kSquare, rowBytes);
}

ALWAYS_INLINE inline void storeSums(float* sums, int64_t stride) {
  const int64_t rowBytes = stride * sizeof(float);
  _tile_stored(0, sums, rowBytes);
  _tile_stored(1, sums + kSquare, rowBytes);
  _tile_stored(2, sums + kSquare * stride, rowBytes);
  _tile_stored(3, sums + kSquare * stride + kSquare, rowBytes);
}

}  // namespace
}  // namespace offramp

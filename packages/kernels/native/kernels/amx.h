#pragma once

#include "squares.h"

// Products on Intel's tile unit. One instruction multiplies two squares of 16 by 16 bf16 pairs into a square of sums,
// and the eight tile registers hold two by two squares of the output and two squares of each operand.
namespace offramp {
namespace {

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

// How bf16_attention.h multiplies on the tile unit.
struct AmxUnit {
  using Claim = TileRegisters;

  static void multiplyPanels(const float* left, const float* right, int64_t depth, float* sums, int64_t stride,
                             bool accumulate = false) {
    accumulate ? loadSums(sums, stride) : clearSums();
    for (int64_t word = 0; word < depth / 2 * kSquarePanel; word += kRoundWords)
      multiplyRound(left + word, right + word);
    storeSums(sums, stride);
  }
};

}  // namespace
}  // namespace offramp

#pragma once

#include "lookahead.h"
#include "simd.h"

// The inner loop of every matrix product: a block of the output, summed in registers.
namespace offramp {
namespace {

// As many sums as leave registers for one step's operands.
constexpr int kTileRows = 6;
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileVectors = 4;
#else
constexpr int kTileVectors = 2;
#endif
constexpr int kStepsPerFetch = 4;
constexpr int kTileColumns = kTileVectors * kLanes;

// What an operand's 32-bit words hold. A step of the sum takes one word from each side.
enum class Format {
  kFp32,
  kBf16,      // an fp32 number rounded to bf16, for CPUs that cannot multiply bf16
  kBf16Pair,  // two bf16 numbers, neighbours in the sum
};

// Where a product goes: output = scale * product + addendScale * addend + bias.
struct Target {
  float* output;
  int64_t stride;
  float scale;
  const float* addend;  // optional, with the output's stride
  float addendScale;
  const float* bias;  // optional

  ALWAYS_INLINE Target at(int64_t row, int64_t column) const {
    const int64_t offset = row * stride + column;
    return {output + offset, stride,
            scale,           addend ? addend + offset : nullptr,
            addendScale,     bias ? bias + column : nullptr};
  }
};

// Strides count words.
struct Tile {
  int64_t steps;
  const float* left;
  int64_t leftRowStride, leftStepStride;
  const float* right;  // readable up to a whole vector past the last column
  int64_t rightStepStride;
  Target target;
};

template <bool Paired>
ALWAYS_INLINE inline Floats accumulate(Floats sum, Floats left, Floats right) {
#if defined(__AVX512BF16__)
  if constexpr (Paired) return _mm512_dpbf16_ps(sum, (__m512bh)left, (__m512bh)right);
#endif
  return multiplyAdd(left, right, sum);
}

// Each output is one sum in step order, whatever the tile's size. So a row never depends on its neighbours.
template <bool Paired, int Rows, int Vectors>
void multiplyFixedTile(const Tile& tile, int lastCount, Runs& upcoming) {
  const int64_t rowStride = tile.leftRowStride, leftStep = tile.leftStepStride, rightStep = tile.rightStepStride;
  const int64_t outputStride = tile.target.stride;
  const float *left = tile.left, *right = tile.right, *addend = tile.target.addend, *bias = tile.target.bias;
  float* output = tile.target.output;
  Floats sums[Rows][Vectors];
  UNROLL for (int row = 0; row < Rows; row++) {
    UNROLL for (int vector = 0; vector < Vectors; vector++) {
      sums[row][vector] = Floats{};
      __builtin_prefetch(output + row * outputStride + vector * kLanes, 1);
      if (addend && addend != output) __builtin_prefetch(addend + row * outputStride + vector * kLanes);
    }
  }
  const auto step = [&]() ALWAYS_INLINE {
    Floats rights[Vectors];
    UNROLL for (int vector = 0; vector < Vectors; vector++) rights[vector] = load(right + vector * kLanes);
    UNROLL for (int row = 0; row < Rows; row++) {
      const Floats lefts = splat(left[row * rowStride]);
      UNROLL for (int vector = 0; vector < Vectors; vector++) {
        sums[row][vector] = accumulate<Paired>(sums[row][vector], lefts, rights[vector]);
      }
    }
    left += leftStep;
    right += rightStep;
  };
  int64_t steps = tile.steps;
  if constexpr (Rows == kTileRows && Vectors == kTileVectors) {
    Runs ahead = upcoming;
    for (; steps >= kStepsPerFetch; steps -= kStepsPerFetch) {
      ahead.fetchLine();
      UNROLL for (int repeat = 0; repeat < kStepsPerFetch; repeat++) step();
    }
    upcoming = ahead;
  }
  for (; steps > 0; steps--) step();
  const Floats scale = splat(tile.target.scale), addendScale = splat(tile.target.addendScale);
  UNROLL for (int vector = 0; vector < Vectors; vector++) {
    const int count = vector == Vectors - 1 ? lastCount : kLanes;
    const Floats shift = bias ? load(bias + vector * kLanes, count) : Floats{};
    UNROLL for (int row = 0; row < Rows; row++) {
      const int64_t index = row * outputStride + vector * kLanes;
      Floats result = multiplyAdd(sums[row][vector], scale, shift);
      if (addend) result = multiplyAdd(load(addend + index, count), addendScale, result);
      store(output + index, result, count);
    }
  }
}

// Picks the fixed-size loop for a tile of `Rows` by at most kTileColumns.
template <bool Paired, int Rows, int Vectors = kTileVectors>
ALWAYS_INLINE inline void multiplyTile(const Tile& tile, int64_t columns, Lookahead& lookahead) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * kLanes) return multiplyTile<Paired, Rows, Vectors - 1>(tile, columns, lookahead);
  }
  multiplyFixedTile<Paired, Rows, Vectors>(tile, static_cast<int>(columns) - (Vectors - 1) * kLanes,
                                           lookahead.current());
}

// The rows that are left over go by twos, since a loop for each count would double the time to compile.
template <bool Paired>
void multiplyShortTile(Tile tile, int64_t rows, int64_t columns, Lookahead& lookahead) {
  for (; rows >= 2; rows -= 2, tile.left += 2 * tile.leftRowStride, tile.target = tile.target.at(2, 0)) {
    multiplyTile<Paired, 2>(tile, columns, lookahead);
  }
  if (rows == 1) multiplyTile<Paired, 1>(tile, columns, lookahead);
}

// Covers a block of the output with tiles, along its rows. `corner` describes the first tile, and the panel strides
// say how far each operand moves from one tile to the next.
template <bool Paired>
void multiplyBlock(const Tile& corner, int64_t rows, int64_t columns, int64_t leftPanelStride, int64_t rightPanelStride,
                   Lookahead& lookahead) {
  Tile tile = corner;
  for (int64_t row = 0; row < rows; row += kTileRows, tile.left += leftPanelStride) {
    tile.right = corner.right;
    for (int64_t column = 0; column < columns; column += kTileColumns, tile.right += rightPanelStride) {
      tile.target = corner.target.at(row, column);
      const int64_t width = smaller(kTileColumns, columns - column);
      if (rows - row >= kTileRows) {
        multiplyTile<Paired, kTileRows>(tile, width, lookahead);
      } else {
        multiplyShortTile<Paired>(tile, rows - row, width, lookahead);
      }
    }
  }
}

}  // namespace
}  // namespace offramp

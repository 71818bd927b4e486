#pragma once

#include "lookahead.h"
#include "pair_products.h"

// The inner loop of every matrix product: a block of the output, summed in registers.
namespace offramp {
namespace {

// As many sums as leave registers for one step's operands.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kRegisters / 8;
constexpr int kStepsPerFetch = 4;
constexpr int kTileColumns = kTileVectors * kLanes;

// What an operand's 32-bit words hold. A step of the sum takes one word from each side.
enum class Format {
  kFp32,
  kBf16,      // an fp32 number rounded to bf16, for CPUs that cannot multiply bf16
  kFp16,      // an fp32 number rounded to fp16
  kBf16Pair,  // two bf16 numbers, neighbours in the sum
};

// How a step multiplies its words.
enum class Multiply {
  kFloats,
  kBf16Pairs,
  kInt16Pairs,  // the step after the last then holds each line's scale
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

template <Multiply M>
ALWAYS_INLINE inline Floats accumulate(Floats sum, Floats left, Floats right) {
#if defined(__AVX512BF16__)
  if constexpr (M == Multiply::kBf16Pairs) return _mm512_dpbf16_ps(sum, (__m512bh)left, (__m512bh)right);
#endif
  if constexpr (M == Multiply::kInt16Pairs) return (Floats)addPairProducts((Ints)sum, (Words)left, (Words)right);
  return multiplyAdd(left, right, sum);
}

// Hides where a row pointer came from. GCC otherwise works out every address of a tile first and keeps them on the
// stack.
template <typename Pointer>
ALWAYS_INLINE inline Pointer nextRow(Pointer row, int64_t stride) {
  row += stride;
  asm volatile("" : "+r"(row));
  return row;
}

template <int Rows, int Vectors>
ALWAYS_INLINE inline void fetchTile(const float* values, int64_t stride) {
  UNROLL for (int row = 0; row < Rows; row++, values = nextRow(values, stride)) {
    UNROLL for (int column = 0; column < Vectors * kLanes; column += kLineFloats) __builtin_prefetch(values + column);
  }
}

template <int Rows, int Vectors>
ALWAYS_INLINE inline void writeTile(const Floats (&sums)[Rows][Vectors], const Target target, int lastCount) {
  const Floats scale = splat(target.scale), addendScale = splat(target.addendScale);
  const auto countOf = [&](int vector) ALWAYS_INLINE { return vector == Vectors - 1 ? lastCount : kLanes; };
  Floats shifts[Vectors] = {};
  if (target.bias) {
    UNROLL for (int vector = 0; vector < Vectors; vector++) shifts[vector] =
        load(target.bias + vector * kLanes, countOf(vector));
  }
  float* output = target.output;
  const float* addend = target.addend;
  const auto write = [&](bool adds) ALWAYS_INLINE {
    UNROLL for (int row = 0; row < Rows; row++) {
      UNROLL for (int vector = 0; vector < Vectors; vector++) {
        Floats result = multiplyAdd(sums[row][vector], scale, shifts[vector]);
        if (adds) result = multiplyAdd(load(addend + vector * kLanes, countOf(vector)), addendScale, result);
        store(output + vector * kLanes, result, countOf(vector));
      }
      output = nextRow(output, target.stride);
      if (adds) addend = nextRow(addend, target.stride);
    }
  };
  addend ? write(true) : write(false);
}

// Each output is one sum in step order, whatever the tile's size. So a row never depends on its neighbours.
// It fetches a line of `upcoming`, if given, every few steps.
template <Multiply M, int Rows, int Vectors>
ALWAYS_INLINE inline void sumTile(const Tile& tile, int lastCount, Runs* upcoming = nullptr) {
  const int64_t rowStride = tile.leftRowStride, leftStep = tile.leftStepStride, rightStep = tile.rightStepStride;
  const float *left = tile.left, *right = tile.right;
  fetchTile<Rows, Vectors>(tile.target.output, tile.target.stride);
  if (tile.target.addend && tile.target.addend != tile.target.output) {
    fetchTile<Rows, Vectors>(tile.target.addend, tile.target.stride);
  }
  Floats sums[Rows][Vectors] = {};
  const auto step = [&]() ALWAYS_INLINE {
    Floats rights[Vectors];
    UNROLL for (int vector = 0; vector < Vectors; vector++) rights[vector] = load(right + vector * kLanes);
    UNROLL for (int row = 0; row < Rows; row++) {
      const Floats lefts =
          M == Multiply::kInt16Pairs ? splatWord(left + row * rowStride) : splat(left[row * rowStride]);
      UNROLL for (int vector = 0; vector < Vectors; vector++) {
        sums[row][vector] = accumulate<M>(sums[row][vector], lefts, rights[vector]);
      }
    }
    left += leftStep;
    right += rightStep;
  };
  int64_t steps = tile.steps;
  if (upcoming) {
    Runs ahead = *upcoming;
    for (; steps >= kStepsPerFetch; steps -= kStepsPerFetch) {
      ahead.fetchLine();
      UNROLL for (int repeat = 0; repeat < kStepsPerFetch; repeat++) step();
    }
    *upcoming = ahead;
  }
  for (; steps > 0; steps--) step();
  if constexpr (M == Multiply::kInt16Pairs) {
    UNROLL for (int row = 0; row < Rows; row++) {
      UNROLL for (int vector = 0; vector < Vectors; vector++) {
        const Floats scales = load(right + vector * kLanes) * left[row * rowStride];
        sums[row][vector] = __builtin_convertvector((Ints)sums[row][vector], Floats) * scales;
      }
    }
  }
  writeTile(sums, tile.target, lastCount);
}

template <Multiply M, int Rows, int Vectors>
void multiplyFixedTile(const Tile& tile, int lastCount) {
  sumTile<M, Rows, Vectors>(tile, lastCount);
}

// Picks the fixed-size loop for a tile of `Rows` by at most kTileColumns.
template <Multiply M, int Rows, int Vectors = kTileVectors>
ALWAYS_INLINE inline void multiplyTile(const Tile& tile, int64_t columns) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * kLanes) return multiplyTile<M, Rows, Vectors - 1>(tile, columns);
  }
  multiplyFixedTile<M, Rows, Vectors>(tile, static_cast<int>(columns) - (Vectors - 1) * kLanes);
}

// The rows that are left over go by twos, since a loop for each count would double the time to compile.
template <Multiply M>
void multiplyShortTile(Tile tile, int64_t rows, int64_t columns) {
  for (; rows >= 2; rows -= 2, tile.left += 2 * tile.leftRowStride, tile.target = tile.target.at(2, 0)) {
    multiplyTile<M, 2>(tile, columns);
  }
  if (rows == 1) multiplyTile<M, 1>(tile, columns);
}

// Covers up to kTileRows rows of the output with tiles, from `corner` on. The right operand moves by a panel for each.
template <Multiply M>
void multiplyAlongRows(const Tile& corner, int64_t rows, int64_t columns, int64_t rightPanelStride) {
  Tile tile = corner;
  for (int64_t column = 0; column < columns; column += kTileColumns, tile.right += rightPanelStride) {
    tile.target = corner.target.at(0, column);
    const int64_t width = smaller(kTileColumns, columns - column);
    rows >= kTileRows ? multiplyTile<M, kTileRows>(tile, width) : multiplyShortTile<M>(tile, rows, width);
  }
}

}  // namespace
}  // namespace offramp

#pragma once

#include "tile.h"

// Copies blocks of a product's operands into the order and format in which tiles read them.
namespace offramp {
namespace {

// A block of either operand. Its lines are the left one's rows, or the right one's columns.
struct Operand {
  const float* data;
  int64_t stride;
  bool alongDepth;  // whether a line is contiguous in memory
  int64_t lines, depth;
  bool narrow = false;  // whether `data` is of bf16 numbers, which narrow.h widens before they are packed

  Operand block(int64_t firstLine, int64_t lineCount, int64_t firstDepth, int64_t depthCount) const {
    const int64_t offset = alongDepth ? firstLine * stride + firstDepth : firstDepth * stride + firstLine;
    const void* start = reinterpret_cast<const char*>(data) + offset * (narrow ? 2 : 4);
    return {static_cast<const float*>(start),        stride, alongDepth, smaller(lineCount, lines - firstLine),
            smaller(depthCount, depth - firstDepth), narrow};
  }

  Runs runs() const {
    if (lines <= 0 || depth <= 0) return {};
    const int64_t lead = reinterpret_cast<uintptr_t>(data) / sizeof(float) % kLineFloats;
    return {data - lead, lead + ((alongDepth ? depth : lines) >> narrow), stride >> narrow, alongDepth ? lines : depth};
  }
};

template <Format F>
constexpr int kDepthPerStep = F == Format::kBf16Pair ? 2 : 1;

// With fp16's subnormal numbers and its overflow to infinity, which is what loss scaling is for.
ALWAYS_INLINE inline Floats roundToFp16(Floats values) {
  const Words bits = (Words)values & 0x7fffffff;
  const Floats magnitude = (Floats)bits;
  const Floats normal = (Floats)((bits + 0xfff + (bits >> 13 & 1)) & 0xffffe000);
  // The last bit of a number near one half is worth 2^-24, as that of a subnormal fp16 is.
  const Floats subnormal = (magnitude + 0.5f) - 0.5f;
  const Floats rounded = magnitude < 0x1p-14f ? subnormal : magnitude < 65520.0f ? normal : magnitude * INFINITY;
  return (Floats)((Words)rounded | ((Words)values & 0x80000000));
}

template <Format F>
ALWAYS_INLINE inline Floats roundTo(Floats values) {
  if constexpr (F == Format::kFp32) return values;
  if constexpr (F == Format::kFp16) return roundToFp16(values);
  const Words bits = (Words)values;
  const Floats nearestEven = (Floats)((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
  return values == values ? nearestEven : values;
}

ALWAYS_INLINE inline int lanesOf(int64_t available) { return static_cast<int>(larger(0, smaller(kLanes, available))); }

#if defined(__AVX512BF16__)
// Two vectors, end to end, as words of two bf16 numbers.
ALWAYS_INLINE inline Floats pairNeighbours(Floats first, Floats second) {
  return (Floats)_mm512_cvtne2ps_pbh(second, first);
}

// The same, but each word has one lane of both.
ALWAYS_INLINE inline Floats pairLanes(Floats first, Floats second) {
  const __m512i order = (__m512i)(kLaneNumbers | (kLaneNumbers + kLanes) << 16);
  return (Floats)_mm512_permutexvar_epi16(order, (__m512i)pairNeighbours(first, second));
}
#endif

// A vector of steps of one line, which has `available` numbers left.
template <Format F>
ALWAYS_INLINE inline Floats wordsAlongDepth(const float* source, int64_t available) {
#if defined(__AVX512BF16__)
  if constexpr (F == Format::kBf16Pair) {
    if (available >= 2 * kLanes) return pairNeighbours(load(source), load(source + kLanes));
    return pairNeighbours(load(source, lanesOf(available)), load(source + kLanes, lanesOf(available - kLanes)));
  }
#endif
  return roundTo<F>(load(source, lanesOf(available)));
}

// One step of `count` neighbouring lines.
template <Format F>
ALWAYS_INLINE inline Floats wordsAcrossLines(const Operand& operand, int64_t step, int64_t line, int count) {
  const float* source = operand.data + step * kDepthPerStep<F> * operand.stride + line;
  // Each step is a short run far from the last, which the hardware does not foresee.
  UNROLL for (int part = 0; part < kDepthPerStep<F>; part++) __builtin_prefetch(source + (8 + part) * operand.stride);
#if defined(__AVX512BF16__)
  if constexpr (F == Format::kBf16Pair) {
    const Floats second = 2 * step + 1 < operand.depth ? load(source + operand.stride, count) : Floats{};
    return pairLanes(load(source, count), second);
  }
#endif
  return roundTo<F>(load(source, count));
}

// Panels of [steps, Width] words, `panelStride` apart, from an operand whose lines are not contiguous.
template <Format F, int Width = kTileColumns>
void packAcrossLines(const Operand operand, float* packed, int64_t panelStride) {
  const int64_t steps = divideUp(operand.depth, kDepthPerStep<F>);
  for (int64_t step = 0; step < steps; step++) {
    forVectors(operand.lines, [&](int64_t line, int count) ALWAYS_INLINE {
      store(packed + line / Width * panelStride + step * Width + line % Width,
            wordsAcrossLines<F>(operand, step, line, count));
    });
  }
}

// Rows of words, `rowStride` apart and padded to whole vectors, from an operand whose lines are contiguous.
template <Format F>
void packRows(const Operand operand, float* packed, int64_t rowStride) {
  for (int64_t line = 0; line < operand.lines; line++) {
    const float* source = operand.data + line * operand.stride;
    for (int64_t depth = 0; depth < operand.depth; depth += kLanes * kDepthPerStep<F>) {
      UNROLL for (int part = 0; part < kDepthPerStep<F>; part++) {
        __builtin_prefetch(source + 2 * operand.stride + depth + part * kLanes);
      }
      store(packed + line * rowStride + depth / kDepthPerStep<F>,
            wordsAlongDepth<F>(source + depth, operand.depth - depth));
    }
  }
}

// Panels of [steps, kTileColumns] words from an operand whose lines are contiguous. Steps are padded to whole vectors.
template <Format F>
void packTransposed(const Operand operand, float* packed, int64_t panelStride) {
  for (int64_t line = 0; line < operand.lines; line += kLanes) {
    float* target = packed + line / kTileColumns * panelStride + line % kTileColumns;
    const int64_t lastLine = operand.lines - 1 - line;
    for (int64_t depth = 0; depth < operand.depth; depth += kLanes * kDepthPerStep<F>) {
      Floats square[kLanes];
      UNROLL for (int lane = 0; lane < kLanes; lane++) {
        // Lanes past the last line repeat it; their sums are never stored.
        const float* source = operand.data + (line + smaller(lane, lastLine)) * operand.stride + depth;
        UNROLL for (int part = 0; part < kDepthPerStep<F>; part++) {
          __builtin_prefetch(source + kLanes * operand.stride + part * kLanes, 0, 2);
        }
        square[lane] = wordsAlongDepth<F>(source, operand.depth - depth);
      }
      transpose(square);
      UNROLL for (int lane = 0; lane < kLanes; lane++) {
        store(target + (depth / kDepthPerStep<F> + lane) * kTileColumns, square[lane]);
      }
    }
  }
}

template <Format F>
void packWidePanels(const Operand& operand, float* packed, int64_t panelStride) {
  if (operand.alongDepth) return packTransposed<F>(operand, packed, panelStride);
  packAcrossLines<F>(operand, packed, panelStride);
}

// The product of two packed blocks, each of which has `lineWords` words for a line, rounded up to whole panels.
struct PackedBlock {
  int64_t rows, columns, steps, lineWords;
  const float *left, *right;
  bool leftAlongDepth;  // before it was packed
  Target target;
};

}  // namespace
}  // namespace offramp

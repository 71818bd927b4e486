#pragma once

#include "pack.h"

// Packs operands as 16-bit integers, which a CPU without bf16 multiplies at up to twice the speed of fp32.
//
// Each line of a block is scaled to a Euclidean length of kLineLength and rounded. So no number leaves 16 bits and, by
// the Cauchy-Schwarz inequality, no sum leaves 32. A word pairs two numbers that lie a vector apart in the line. Steps
// are padded to whole vectors with zeros, and the step after those holds the scale that undoes the first.
namespace offramp {
namespace {

constexpr float kLineLength = 32700;

struct Int16Packer {
  static constexpr Multiply kMultiply = Multiply::kInt16Pairs;
  static constexpr int64_t kStepDepth = 2, kStepMultiple = kLanes, kExtraSteps = 1;

  static int64_t stepsOf(int64_t depth) { return divideUp(depth, 2 * kLanes) * kLanes; }

  static void rows(const Operand operand, float* packed, int64_t rowStride) {
    for (int64_t line = 0; line < operand.lines; line++, packed += rowStride) {
      const float* source = operand.data + line * operand.stride;
      const Floats length = lengthOf(splat(sumOfSquares(source, operand.depth, 2 * operand.stride)));
      const Floats factor = kLineLength / length;
      for (int64_t depth = 0; depth < operand.depth; depth += 2 * kLanes) {
        store(packed + depth / 2, wordsOfLine(source + depth, operand.depth - depth, factor));
      }
      packed[stepsOf(operand.depth)] = scaleOf(length)[0];
    }
  }

  static void transposed(const Operand operand, float* packed, int64_t panelStride) {
    for (int64_t line = 0; line < operand.lines; line += kLanes) {
      float* target = packed + line / kTileColumns * panelStride + line % kTileColumns;
      // Lanes past the last line repeat it; their sums are never stored.
      const auto lineOf = [&](int lane) ALWAYS_INLINE {
        return operand.data + smaller(line + lane, operand.lines - 1) * operand.stride;
      };
      float squares[kLanes], factors[kLanes];
      for (int lane = 0; lane < kLanes; lane++) {
        squares[lane] = sumOfSquares(lineOf(lane), operand.depth, 2 * operand.stride);
      }
      const Floats lengths = lengthOf(load(squares));
      store(factors, kLineLength / lengths);
      for (int64_t depth = 0; depth < operand.depth; depth += 2 * kLanes) {
        Floats square[kLanes];
        UNROLL for (int lane = 0; lane < kLanes; lane++) {
          square[lane] = wordsOfLine(lineOf(lane) + depth, operand.depth - depth, splat(factors[lane]));
        }
        transpose(square);
        UNROLL for (int lane = 0; lane < kLanes; lane++)
            store(target + (depth / 2 + lane) * kTileColumns, square[lane]);
      }
      store(target + stepsOf(operand.depth) * kTileColumns, scaleOf(lengths));
    }
  }

  template <int Width>
  static void acrossLines(const Operand operand, float* packed, int64_t panelStride) {
    for (int64_t line = 0; line < operand.lines; line += Width, packed += panelStride) {
      const Operand panel = operand.block(line, Width, 0, operand.depth);
      panel.lines == Width ? acrossPanel<Width, true>(panel, packed) : acrossPanel<Width, false>(panel, packed);
    }
  }

 private:
  // The floor makes up for squares that underflow. A NaN or an infinity reaches the output through the scale.
  ALWAYS_INLINE static Floats lengthOf(Floats squares) { return squareRoot(squares + 1e-34f); }
  ALWAYS_INLINE static Floats scaleOf(Floats length) { return length * (1 / kLineLength); }

  ALWAYS_INLINE static Floats wordsOf(Floats low, Floats high, Floats factor) {
    const Floats rounder = splat(kRounder);
    return (Floats)(((Words)multiplyAdd(low, factor, rounder) & 0xffff) | (Words)multiplyAdd(high, factor, rounder)
                                                                              << 16);
  }

  ALWAYS_INLINE static Floats wordsOfLine(const float* source, int64_t available, Floats factor) {
    if (available >= 2 * kLanes) return wordsOf(load(source), load(source + kLanes), factor);
    return wordsOf(load(source, lanesOf(available)), load(source + kLanes, lanesOf(available - kLanes)), factor);
  }

  // It also fetches the line that lies `ahead` numbers on.
  ALWAYS_INLINE static float sumOfSquares(const float* line, int64_t length, int64_t ahead) {
    Floats sums[4] = {};
    for (; length >= 4 * kLanes; length -= 4 * kLanes, line += 4 * kLanes) {
      UNROLL for (int at = 0; at < 4; at++) {
        if (at * kLanes % kLineFloats == 0) __builtin_prefetch(line + ahead + at * kLanes);
        sums[at] = multiplyAdd(load(line + at * kLanes), load(line + at * kLanes), sums[at]);
      }
    }
    return sumLanes(sums[0] + sums[1] + (sums[2] + sums[3])) + (length > 0 ? dot(line, line, length) : 0);
  }

  template <int Width, bool Whole>
  static void acrossPanel(const Operand panel, float* packed) {
    constexpr int kVectors = Width / kLanes;
    const auto valuesAt = [&](int64_t depth, int vector) ALWAYS_INLINE {
      const int count = Whole ? kLanes : lanesOf(panel.lines - vector * kLanes);
      return load(panel.data + depth * panel.stride + vector * kLanes, count);
    };
    Floats squares[kVectors] = {}, factors[kVectors];
    for (int64_t depth = 0; depth < panel.depth; depth++) {
      UNROLL for (int vector = 0; vector < kVectors; vector++) {
        // Each step is a short run far from the last, which the hardware does not foresee.
        __builtin_prefetch(panel.data + (depth + 16) * panel.stride + vector * kLanes);
        squares[vector] = multiplyAdd(valuesAt(depth, vector), valuesAt(depth, vector), squares[vector]);
      }
    }
    const int64_t steps = stepsOf(panel.depth);
    UNROLL for (int vector = 0; vector < kVectors; vector++) {
      const Floats lengths = lengthOf(squares[vector]);
      factors[vector] = kLineLength / lengths;
      store(packed + steps * Width + vector * kLanes, scaleOf(lengths));
    }
    for (int64_t step = 0; step < steps; step++) {
      const int64_t low = step + step / kLanes * kLanes, high = low + kLanes;
      UNROLL for (int vector = 0; vector < kVectors; vector++) {
        store(packed + step * Width + vector * kLanes,
              wordsOf(low < panel.depth ? valuesAt(low, vector) : Floats{},
                      high < panel.depth ? valuesAt(high, vector) : Floats{}, factors[vector]));
      }
    }
  }
};

}  // namespace
}  // namespace offramp

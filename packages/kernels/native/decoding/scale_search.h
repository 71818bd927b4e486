#pragma once

#include "levels.h"
#include "short_floats.h"

// Rounds a rotated block to int8, int6, int5 or int4. Every instruction set gives the same scale and codes.
namespace offramp {
namespace {

class BlockRounder {
 public:
  // `type` is a rotated grid. Its tables are made when it is first asked for.
  static const BlockRounder& of(MatrixType type) {
    if (type == MatrixType::kInt4) return made<MatrixType::kInt4>();
    if (type == MatrixType::kInt5) return made<MatrixType::kInt5>();
    return type == MatrixType::kInt6 ? made<MatrixType::kInt6>() : made<MatrixType::kInt8>();
  }

  // The bf16 number, of either sign, that the block's levels are best multiplied by. It is finite if the block is.
  float scaleOf(const Block& block) const {
    const float peak = block.largestMagnitude()[0];
    if (format_.bits == 8) return fromBf16(toBf16(peak / 127));
    if (!(peak < INFINITY)) return NAN;
    if (peak < 1e-30f) return 0;
    Floats highest = block.vectors[0];
    UNROLL for (const Floats vector : block.vectors) highest = maximum(highest, vector);
    return search(block, (maxLane(highest) == peak ? peak : -peak) / kPeak);
  }

  // Of the levels that are nearest to `ratios`, which are weights over their scale.
  ALWAYS_INLINE Ints nearestCodes(Floats ratios) const {
    if (format_.spacing == Format::kEven) {
      const int half = 1 << (format_.bits - 1);
      return toInts(clamped(ratios, half == 128 ? -127 : -half, half - 1)) + half;
    }
    Ints codes = toInts(clamped(2 * ratios - 0.5f, -64, 63)) + 64;
    UNROLL for (int lane = 0; lane < kLanes; lane++) codes[lane] = codeOfHalfStep_[codes[lane]];
    return codes;
  }

  int level(int code) const { return levelOf(format_, code); }

  // Writes kBlock codes, and gives their scale.
  float round(const Block& block, uint8_t* codes) const {
    const float scale = scaleOf(block), inverse = scale == 0 ? 0 : 1 / scale;
    Words words[kBlockVectors];
    for (int at = 0; at < kBlockVectors; at++) words[at] = (Words)nearestCodes(block.vectors[at] * inverse);
    storeLowBytes<kBlock>(codes, words);
    return scale;
  }

 private:
  static constexpr int kCandidates = 32, kCandidateVectors = kCandidates / kLanes;
  // The search takes weights as whole numbers, with the largest at kPeak. Its sums are then exact, in any order.
  static constexpr int kPeak = 4096, kBinWidth = 16, kBins = 2 * kPeak / kBinWidth + 1;

  template <MatrixType Type>
  static const BlockRounder& made() {
    static const BlockRounder rounder(formatOf(Type));
    return rounder;
  }

  // NaN becomes `lowest`.
  ALWAYS_INLINE static Floats clamped(Floats values, float lowest, float highest) {
    values = maximum(values, splat(lowest));
    return values < highest ? values : splat(highest);
  }

  // Where a candidate puts the largest weight. Even levels reach furthest below zero, and are otherwise symmetric, so
  // only uneven ones gain by trying both signs.
  float peakLevel(int candidate) const {
    if (format_.spacing == Format::kEven) return level(0) * (0.84f + 0.008f * candidate);
    return candidate % 2 ? 22 + 0.8f * (candidate / 2) : -24 - 0.9f * (candidate / 2);
  }

  __attribute__((noinline)) explicit BlockRounder(const Format& format) : format_(format) {
    if (format.bits == 8) return;
    // Levels are whole numbers, so the nearest changes only at multiples of a half.
    for (int at = 0, code = 0; format.spacing != Format::kEven && at < 128; at++) {
      if (code < 15 && at - 64 >= level(code) + level(code + 1)) code++;
      codeOfHalfStep_[at] = code;
    }
    for (int bin = 0; bin < kBins; bin++) {
      for (int at = 0; at < kCandidates; at++) {
        const int code = nearestCodes(splat(peakLevel(at) * (bin * kBinWidth - kPeak) / kPeak))[0];
        levels_[bin][at / kLanes][at % kLanes] = level(code);
      }
    }
  }

  // A lane tries a candidate: it looks up each weight's level, and fits a scale to those levels by least squares.
  float search(const Block& block, float unit) const {
    float weights[kBlock];
    int32_t bins[kBlock];
    for (int at = 0; at < kBlockVectors; at++) {
      const Floats whole = nearestWhole(clamped(block.vectors[at] * (1 / unit), -kPeak, kPeak));
      store(weights + at * kLanes, whole);
      const Words bin = (Words)(toInts(whole) + kPeak + kBinWidth / 2) / kBinWidth;
      std::memcpy(bins + at * kLanes, &bin, sizeof bin);
    }
    Floats products[kCandidateVectors] = {}, squares[kCandidateVectors] = {};
    for (int input = 0; input < kBlock; input++) {
      UNROLL for (int at = 0; at < kCandidateVectors; at++) {
        const Floats levels = levels_[bins[input]][at];
        products[at] = multiplyAdd(levels, splat(weights[input]), products[at]);
        squares[at] = multiplyAdd(levels, levels, squares[at]);
      }
    }
    float scales[kCandidates], gains[kCandidates];
    UNROLL for (int at = 0; at < kCandidateVectors; at++) {
      const Floats scale = (Floats)(((Words)(products[at] / squares[at] * unit) + 0x8000) & 0xffff0000);
      const Floats step = scale * (1 / unit);
      store(scales + at * kLanes, scale);
      // How much of the block's sum of squares it explains.
      store(gains + at * kLanes, step * (2 * products[at] - step * squares[at]));
    }
    int best = 0;
    for (int at = 1; at < kCandidates; at++) best = gains[at] > gains[best] ? at : best;
    return scales[best];
  }

  const Format format_;
  uint8_t codeOfHalfStep_[128];
  Floats levels_[kBins][kCandidateVectors];
};

}  // namespace
}  // namespace offramp

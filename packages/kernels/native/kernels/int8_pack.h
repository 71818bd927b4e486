#pragma once

#include "../decoding/block.h"
#include "pack.h"

// Packs operands as bytes. Each 64 numbers of a line are rotated as decoding rotates them, which keeps dot products and
// spreads outliers, and each group of those blocks is then scaled and rounded to the nearest level.
//
// A word holds four numbers that lie a vector apart in the line. A line's words are its steps, padded with zeros to
// whole blocks, and then a scale and a correction for each group.
namespace offramp {
namespace {

// Older versions of Clang have only the second name.
#if defined(__AMX_INT8__) || defined(__AMXINT8__)
// Tiles multiply signed bytes, and must be stored to be scaled, which only a long group repays.
constexpr int kGroupDepth = 512, kLargestLevel = 127, kRightOffset = 0;
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr int kGroupDepth = 256, kLargestLevel = 127, kRightOffset = 0;
#elif defined(__AVX512VNNI__) || defined(__AVXVNNI__)
// x86's vectors multiply unsigned bytes by signed ones. A left line's correction takes away what the offset adds.
constexpr int kGroupDepth = 256, kLargestLevel = 127, kRightOffset = 128;
#else
// AVX2 adds two products in 16 bits and saturates, which these levels cannot make it do. Widening a sum takes as long
// as the products did, so a group is summed in two shorts: one for the first two bytes of each word, and one for the
// rest. Each such half of a group is kept short enough that, by the Cauchy-Schwarz inequality, its sum fits.
#define OFFRAMP_SUMS_IN_SHORTS
constexpr int kGroupDepth = 256, kLargestLevel = 90, kRightOffset = 90;
// The square root of 32,767, less the most that rounding can add.
constexpr float kLongestHalf = 175;
#endif

constexpr int64_t kBlockSteps = kBlock / 4, kGroupSteps = kGroupDepth / 4;

constexpr int64_t paddedSteps(int64_t steps) { return roundUp(steps, kBlockSteps); }

struct GroupFactors {
  Floats scale, correction;
};

// Rounds a group, of which every four vectors make a vector of words. The lanes are of `OneLine`, or each of its own.
template <bool IsLeft, bool OneLine>
ALWAYS_INLINE inline GroupFactors roundGroup(const Floats* rotated, int64_t vectors, float* words, int64_t stride) {
  const auto overLine = [](Floats vector, auto combine) ALWAYS_INLINE {
    return OneLine ? acrossLanes(vector, [=](Floats own, Floats other, int) { return combine(own, other); }) : vector;
  };
  const auto addFloats = [](Floats one, Floats other) ALWAYS_INLINE { return one + other; };
  Floats peaks[4] = {}, squares[4] = {};
  for (int64_t at = 0; at < vectors; at += 4) {
    UNROLL for (int byte = 0; byte < 4; byte++) {
      peaks[byte] = maximum(peaks[byte], magnitudeOf(rotated[at + byte]));
      squares[byte] = multiplyAdd(rotated[at + byte], rotated[at + byte], squares[byte]);
    }
  }
  const Floats low = overLine(squares[0] + squares[1], addFloats), high = overLine(squares[2] + squares[3], addFloats);
  const Floats peak = overLine(maximum(maximum(peaks[0], peaks[1]), maximum(peaks[2], peaks[3])),
                               [](Floats one, Floats other) ALWAYS_INLINE { return maximum(one, other); });
  Floats scale = maximum(peak * (1.0f / kLargestLevel), splat(1e-30f));
#if defined(OFFRAMP_SUMS_IN_SHORTS)
  // The floor makes up for squares that underflow.
  scale = maximum(scale, squareRoot(maximum(low, high) + 1e-34f) * (1 / kLongestHalf));
#endif

  // Levels are raised to be positive, so that a word is the sum of its shifted bytes. Signed ones then flip a bit.
  constexpr bool kIsSigned = IsLeft || kRightOffset == 0;
  const Floats factor = 1 / scale, rounder = splat(kRounder + (kIsSigned ? 128 : kRightOffset));
  const Words spare = (Words)splat(kRounder) * 0x101;
  Words sums[2] = {};
  for (int64_t at = 0; at < vectors; at += 4, words += stride) {
    Words bits[4];
    UNROLL for (int byte = 0; byte < 4; byte++) bits[byte] = (Words)multiplyAdd(rotated[at + byte], factor, rounder);
    const Words word = bits[0] + (bits[1] << 8) + (bits[2] << 16) + (bits[3] << 24) - spare;
    store(words, (Floats)(kIsSigned ? word ^ 0x80808080 : word));
    UNROLL for (int half = 0; half < 2; half++) sums[half] += bits[2 * half] + bits[2 * half + 1];
  }
  UNROLL for (Words& sum : sums) {
    const Words levels = sum - (Words)rounder * static_cast<uint32_t>(vectors / 2);
    const auto addWords = [](Floats one, Floats other) ALWAYS_INLINE { return (Floats)((Words)one + (Words)other); };
    sum = IsLeft ? (Words)overLine((Floats)levels, addWords) * static_cast<uint32_t>(-kRightOffset) : Words{};
  }
#if defined(OFFRAMP_SUMS_IN_SHORTS)
  const Words correction = (sums[0] & 0xffff) | sums[1] << 16;
#else
  const Words correction = sums[0] + sums[1];
#endif
  // A NaN or an infinity reaches the output through the scale.
  return {scale + (low + high) * 0, (Floats)correction};
}

// Left operands become rows of words, and right ones panels of [words, kTileColumns].
template <bool IsLeft>
class Int8Packer {
 public:
  static void pack(const Operand& operand, float* packed, int64_t lineWords) {
    const Int8Packer packer(packed, lineWords, paddedSteps(divideUp(operand.depth, 4)));
    const int64_t lines = operand.alongDepth ? kLanes : kLineFloats;
    for (int64_t line = 0; line < operand.lines; line += lines) {
      for (int64_t group = 0; group * kGroupDepth < operand.depth; group++) {
        const Operand part = operand.block(line, lines, group * kGroupDepth, kGroupDepth);
        operand.alongDepth ? packer.alongDepth(part, line, group) : packer.acrossLines(part, line, group);
      }
    }
  }

 private:
  Int8Packer(float* packed, int64_t lineWords, int64_t steps) : packed_(packed), lineWords_(lineWords), steps_(steps) {}

  ALWAYS_INLINE float* at(int64_t line, int64_t word) const {
    if (IsLeft) return packed_ + line * lineWords_ + word;
    return packed_ + line / kTileColumns * kTileColumns * lineWords_ + word * kTileColumns + line % kTileColumns;
  }

  ALWAYS_INLINE void setFactors(int64_t line, int64_t group, const GroupFactors& factors, int lane) const {
    *at(line, steps_ + 2 * group) = factors.scale[lane];
    const uint32_t correction = ((Words)factors.correction)[lane];
    if (IsLeft) std::memcpy(at(line, steps_ + 2 * group + 1), &correction, sizeof correction);
  }

  // `words` is a square for each vector of steps, the wrong way round for this side. A left side has only `lines` rows.
  void setTransposed(const Floats* words, int64_t steps, int64_t line, int64_t lines, int64_t group) const {
    for (int64_t step = 0; step < steps; step += kLanes) {
      Floats square[kLanes];
      UNROLL for (int lane = 0; lane < kLanes; lane++) square[lane] = words[step + lane];
      transpose(square);
      float* target = at(line, group * kGroupSteps + step);
      UNROLL for (int lane = 0; lane < kLanes; lane++) {
        if (!IsLeft || lane < lines) store(target + lane * (IsLeft ? lineWords_ : kTileColumns), square[lane]);
      }
    }
  }

  // One group of up to a vector of lines.
  void alongDepth(const Operand part, int64_t firstLine, int64_t group) const {
    const int64_t blocks = divideUp(part.depth, kBlock);
    Block rotated[kGroupDepth / kBlock];
    Floats words[kGroupSteps];
    if (!IsLeft && part.lines < kLanes) std::memset(words, 0, sizeof words);
    for (int64_t line = 0; line < part.lines; line++) {
      for (int64_t index = 0; index < blocks; index++) {
        const float* source = part.data + line * part.stride + index * kBlock;
        const int64_t available = part.depth - index * kBlock;
        UNROLL for (int ahead = 0; ahead < kBlock; ahead += kLineFloats)
            __builtin_prefetch(source + 2 * part.stride + ahead);
        Block block;
        UNROLL for (int vector = 0; vector < kBlockVectors; vector++) {
          block.vectors[vector] = available >= kBlock
                                      ? load(source + vector * kLanes)
                                      : load(source + vector * kLanes, lanesOf(available - vector * kLanes));
        }
        block.rotate();
        UNROLL for (int vector = 0; vector < kBlockVectors; vector++) rotated[index].vectors[vector] =
            block.vectors[vector];
      }
      float* target = IsLeft ? at(firstLine + line, group * kGroupSteps) : reinterpret_cast<float*>(words + line);
      const GroupFactors factors = roundGroup<IsLeft, true>(reinterpret_cast<Floats*>(rotated), blocks * kBlockVectors,
                                                            target, IsLeft ? kLanes : kLanes * kLanes);
      setFactors(firstLine + line, group, factors, 0);
    }
    if (!IsLeft) setTransposed(words, blocks * kBlockSteps, firstLine, part.lines, group);
  }

  // Three rounds of the Walsh-Hadamard transform, in each lane.
  ALWAYS_INLINE static void rotateEight(Floats (&vectors)[8]) {
    UNROLL for (int distance = 1; distance < 8; distance *= 2) {
      UNROLL for (int index = 0; index < 8; index++) {
        if (index & distance) continue;
        const Floats one = vectors[index], other = vectors[index + distance];
        vectors[index] = one + other;
        vectors[index + distance] = one - other;
      }
    }
  }

  // One group of up to a cache line of lines. A lane is a line, so nothing crosses lanes.
  void acrossLines(const Operand part, int64_t firstLine, int64_t group) const {
    constexpr int kVectors = kLineFloats / kLanes;
    const int64_t depth = roundUp(part.depth, kBlock);
    Floats rotated[kVectors][kGroupDepth], halfway[kVectors][kBlock], eight[8];
    for (int64_t first = 0; first < depth; first += kBlock) {
      const bool isWhole = part.lines == kLineFloats && first + kBlock <= part.depth;
      for (int low = 0; low < kBlock; low += 8) {
        const float* source = part.data + (first + low) * part.stride;
        // Each step is a short run far from the last, which the hardware does not foresee.
        UNROLL for (int row = 0; row < 8; row++)
            __builtin_prefetch(source + (16 + row) * part.stride + kLineFloats - 1);
        for (int vector = 0; vector < kVectors; vector++, source += kLanes) {
          if (isWhole) {
            UNROLL for (int row = 0; row < 8; row++) eight[row] = load(source + row * part.stride);
          } else {
            const int count = lanesOf(part.lines - vector * kLanes);
            UNROLL for (int row = 0; row < 8; row++) eight[row] =
                load(source + row * part.stride, first + low + row < part.depth ? count : 0);
          }
          rotateEight(eight);
          UNROLL for (int row = 0; row < 8; row++) halfway[vector][low + row] = eight[row];
        }
      }
      for (int vector = 0; vector < kVectors; vector++) {
        for (int low = 0; low < 8; low++) {
          UNROLL for (int row = 0; row < 8; row++) eight[row] = halfway[vector][8 * row + low];
          rotateEight(eight);
          UNROLL for (int row = 0; row < 8; row++) rotated[vector][first + placeOf(8 * row) + placeOf(low)] =
              eight[row];
        }
      }
    }
    for (int64_t line = 0; line < part.lines; line += kLanes) {
      Floats words[kGroupSteps];
      float* target = IsLeft ? reinterpret_cast<float*>(words) : at(firstLine + line, group * kGroupSteps);
      GroupFactors factors =
          roundGroup<IsLeft, false>(rotated[line / kLanes], depth, target, IsLeft ? kLanes : kTileColumns);
      // That rotation left every number eight times too large.
      factors.scale *= 0.125f;
      const int lines = lanesOf(part.lines - line);
      for (int lane = 0; lane < lines; lane++) setFactors(firstLine + line + lane, group, factors, lane);
      if (IsLeft) setTransposed(words, depth / 4, firstLine + line, lines, group);
    }
  }

  // Where a block's number lies among the bytes of its words. That only moves the bits of its index about.
  static constexpr int placeOf(int index) {
    return index / (4 * kLanes) * 4 * kLanes + index % kLanes * 4 + index / kLanes % 4;
  }

  float* packed_;
  int64_t lineWords_, steps_;
};

// What the tilings of bytes share.
struct Int8Packing {
  static constexpr int64_t kPanelColumns = kTileColumns, kStepDepth = 4, kMaxSteps = 256, kDepthMultiple = kBlock;

  // An odd number of cache lines, so that the rows of a panel fall in different sets.
  static int64_t lineWords(int64_t steps) {
    return roundUp(paddedSteps(steps) + 2 * divideUp(steps, kGroupSteps), kLineFloats) | kLineFloats;
  }

  static constexpr auto packLeft = Int8Packer<true>::pack, packRight = Int8Packer<false>::pack;

  // A tile is always summed whole, and this writes the part of it that lies in the output.
  template <int Rows, int Vectors>
  ALWAYS_INLINE static void writeTotals(const Floats (&totals)[Rows][Vectors], const Target& target, int64_t rows,
                                        int64_t columns) {
    if (rows >= Rows && columns >= Vectors * kLanes) return writeTile(totals, target, kLanes);
    for (int row = 0; row < smaller(Rows, rows); row++) {
      for (int vector = 0; vector < Vectors && vector * kLanes < columns; vector++) {
        const Floats one[1][1] = {{totals[row][vector]}};
        writeTile(one, target.at(row, vector * kLanes), lanesOf(columns - vector * kLanes));
      }
    }
  }
};

}  // namespace
}  // namespace offramp

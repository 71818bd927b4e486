#pragma once

#include "../kernels/row_statistics.h"
#include "panels.h"

// A projection's input rows, normed and put in the form that its weights multiply.
namespace offramp {
namespace {

// Blocks that go through each stage together. One block alone would be a long chain of dependent steps.
constexpr int kRunBlocks = 12;

// Keeps the memory busy with the weights that come next, at about the rate that it can deliver them.
struct WeightFetcher {
  const char* next;  // or null

  ALWAYS_INLINE void step() {
    if (!next) return;
    UNROLL for (int line = 0; line < 5; line++, next += 64) __builtin_prefetch(next, 0, 2);
  }
};

// Some blocks of one row, and where they go among a tile's inputs, which are [blocks, rows].
struct InputRun {
  Block* blocks;
  int count;
  int bias;  // of the weights' bytes
  void* tile;
  int64_t firstBlock;
  int row, rows;

  // `Parts` of these hold a block.
  template <typename Inputs, int Parts = 1>
  ALWAYS_INLINE Inputs& target(int at, int part = 0) const {
    return static_cast<Inputs*>(tile)[((firstBlock + at) * Parts + part) * rows + row];
  }
};

struct FloatInputs {
  float values[kBlock];

  static void set(InputRun run, WeightFetcher&) {
    for (int at = 0; at < run.count; at++) std::memcpy(&run.target<FloatInputs>(at), run.blocks + at, sizeof(Block));
  }
};

ALWAYS_INLINE inline float inverseStep(float peak) { return 127 / (peak < 1e-30f ? 1e-30f : peak); }

// `bits` are those of levels plus kRounder. Their low bits are the level, and so are the low bits of a sum of them.
template <int Count>
ALWAYS_INLINE inline void storeLevels(RoundedInput* target, const Words* bits) {
  if constexpr (sizeof(RoundedInput) == 1) return storeLowBytes<Count>(target, bits);
  typedef int16_t Narrow __attribute__((vector_size(2 * kLanes)));
  UNROLL for (int part = 0; part < Count / kLanes; part++) {
    const Narrow narrow = __builtin_convertvector((Ints)bits[part], Narrow);
    std::memcpy(target + part * kLanes, &narrow, sizeof narrow);
  }
}

constexpr int kUnitVectors = kUnit / kLanes;

// For the rotated grids.
struct RotatedInputs {
  RoundedInput values[kBlock];
  float scale;
  // Sums start from this, which takes away what the weights' bias adds. For sums in 16 bits it is a pair of shorts.
  int32_t correction;

  // The totals of a block's numbers that meet in one short: the first two of every four, and the last two.
  template <typename Vector>
  ALWAYS_INLINE static Vector sumByShort(const Vector* block) {
    Vector sums = block[0] + block[1];
    UNROLL for (int at = 2; at < kBlockVectors; at += 2) sums += block[at] + block[at + 1];
    sums += (Vector)swapLanes<1>((Floats)sums, kLaneSequence);
    return sums + (Vector)swapLanes<4 % kLanes>((Floats)sums, kLaneSequence);
  }

  // What 127 stands for if no short is to overflow, whatever the weights. For levels of five bits that is seldom above
  // the largest magnitude, and for six it is about a third above.
  ALWAYS_INLINE static float peakForShorts(const Block& block, int bias) {
    Floats magnitudes[kBlockVectors];
    UNROLL for (int at = 0; at < kBlockVectors; at++) magnitudes[at] = magnitudeOf(block.vectors[at]);
    // No level is further from zero than the bias. The mean of a short's 32 inputs is kept to a whole level, which
    // leaves room for their rounding. It is also where all the numbers of a block with one outlier then fall.
    const int mean = 1024 / bias - 1;
    return block.largestMagnitude(sumByShort(magnitudes) * (127.0f / (32 * mean)))[0];
  }

  template <bool InPairs, bool InShorts>
  ALWAYS_INLINE void setLevels(const Words (&bits)[kBlockVectors], int bias) {
    if constexpr (InPairs) {
      typedef uint16_t Pairs __attribute__((vector_size(2 * kLanes)));
      UNROLL for (int part = 0; part < kUnitVectors; part++) {
        const Pairs pairs = __builtin_convertvector((bits[part] & 0xff) | bits[part + kUnitVectors] << 8, Pairs);
        std::memcpy(values + 2 * part * kLanes, &pairs, sizeof pairs);
      }
    } else {
      storeLevels<kBlock>(values, bits);
    }
    if constexpr (InShorts) {
      const Words sums = sumByShort(bits);
      correction = (sums[0] * -bias & 0xffff) | sums[2] * -bias << 16;
    } else {
      Words sums = {};
      UNROLL for (const Words part : bits) sums += part;
      const Floats total = acrossLanes((Floats)sums, [](Floats own, Floats other, int)
                                                         ALWAYS_INLINE { return (Floats)((Words)own + (Words)other); });
      correction = static_cast<int16_t>(((Words)total)[0]) * -bias;
    }
  }

  // integer_dot.h says which weights need pairs, and which shorts.
  template <bool InPairs, bool InShorts>
  static void set(InputRun run, WeightFetcher& fetcher) {
    float inverses[kRunBlocks];
    Block* blocks = run.blocks;
    for (int at = 0; at < run.count; at++) {
      Block block = blocks[at];
      fetcher.step();
      block.rotate<InPairs>();
      UNROLL for (int part = 0; part < kBlockVectors; part++) blocks[at].vectors[part] = block.vectors[part];
    }
    for (int at = 0; at < run.count; at++) {
      fetcher.step();
      const float peak = InShorts ? peakForShorts(blocks[at], run.bias) : blocks[at].largestMagnitude<InPairs>()[0];
      run.target<RotatedInputs>(at).scale = peak * (1.0f / 127);
      inverses[at] = inverseStep(peak);
    }
    for (int at = 0; at < run.count; at++) {
      fetcher.step();
      Words bits[kBlockVectors];
      UNROLL for (int part = 0; part < kBlockVectors; part++) {
        bits[part] = (Words)(blocks[at].vectors[part] * inverses[at] + kRounder);
      }
      run.target<RotatedInputs>(at).setLevels<InPairs, InShorts>(bits, run.bias);
    }
  }
};

// For GGUF's grids: a unit, rounded as it stands, with its largest magnitude at 127.
struct GgufInputs {
  RoundedInput values[kUnit];
  float scale;
  float sums[3];  // of the first 16 levels, of the rest, and of all. Any NaN among the inputs shows here.

  static void set(InputRun run, WeightFetcher& fetcher) {
    for (int at = 0; at < 2 * run.count; at++) {
      if (at % 2 == 0) fetcher.step();
      const Floats* unit = run.blocks[at / 2].vectors + at % 2 * kUnitVectors;
      Floats peaks = {}, sums[2] = {};
      UNROLL for (int part = 0; part < kUnitVectors; part++) peaks = maximum(peaks, magnitudeOf(unit[part]));
      const float peak =
          acrossLanes(peaks, [](Floats own, Floats other, int) ALWAYS_INLINE { return maximum(own, other); })[0];
      Words bits[kUnitVectors];
      UNROLL for (int part = 0; part < kUnitVectors; part++) {
        const Floats raised = unit[part] * inverseStep(peak) + kRounder;
        bits[part] = (Words)raised;
        sums[2 * part / kUnitVectors] += raised - kRounder;
      }
      GgufInputs& target = run.target<GgufInputs, 2>(at / 2, at % 2);
      storeLevels<kUnit>(target.values, bits);
      target.scale = peak * (1.0f / 127);
      UNROLL for (int part = 0; part < 2; part++) {
        target.sums[part] =
            acrossLanes(sums[part], [](Floats own, Floats other, int) ALWAYS_INLINE { return own + other; })[0];
      }
      target.sums[2] = target.sums[0] + target.sums[1];
    }
  }
};

// How a type of weight takes its inputs.
struct InputForm {
  void (*set)(InputRun, WeightFetcher&);
  int blockBytes;
  int bias;
};

// Writes a tile of `rows` rows, from `firstRow` on.
inline void prepareInputs(const ProjectArgs& args, const InputForm& form, int64_t firstRow, int rows, void* tile,
                          WeightFetcher fetcher) {
  const int64_t width = args.matrix.inputs;
  const float *gain = args.gain, *bias = args.normBias, *scales = args.matrix.inputScales;
  for (int row = 0; row < rows; row++) {
    const float* input = args.input + (firstRow + row) * width;
    const RowStatistics statistics = gain ? rowStatistics(input, width, args.centred, args.epsilon) : RowStatistics{};
    for (int64_t first = 0; first < width; first += kRunBlocks * kBlock) {
      const int64_t length = smaller(kRunBlocks * kBlock, width - first);
      const int count = static_cast<int>(divideUp(length, kBlock));
      Block blocks[kRunBlocks];
      float* run = reinterpret_cast<float*>(blocks);
      UNROLL for (Floats& padding : blocks[count - 1].vectors) padding = Floats{};
      forVectors(length, [&](int64_t index, int lanes) ALWAYS_INLINE {
        const int64_t at = first + index;
        Floats vector = load(input + at, lanes);
        if (gain) {
          const Floats normed = (vector - statistics.mean) * statistics.inverseDeviation;
          vector = multiplyAdd(normed, load(gain + at, lanes), bias ? load(bias + at, lanes) : Floats{});
        }
        store(run + index, scales ? vector * load(scales + at, lanes) : vector);
      });
      form.set({blocks, count, form.bias, tile, first / kBlock, row, rows}, fetcher);
    }
  }
}

}  // namespace
}  // namespace offramp

#pragma once

#include "../kernels/row_statistics.h"
#include "integer_dot.h"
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

struct FloatInputs {
  float values[kBlock];

  static void set(FloatInputs* target, int stride, Block* blocks, int count, WeightFetcher&) {
    for (int at = 0; at < count; at++) std::memcpy(target[at * stride].values, &blocks[at], sizeof(Block));
  }
};

struct RoundedInputs {
  RoundedInput values[kBlock];
  float scale;
  int32_t correction;  // takes away what the weights' offset adds to the sum

  ALWAYS_INLINE void setLevels(const Words (&bits)[kBlockVectors]) {
    typedef RoundedInput Narrow __attribute__((vector_size(sizeof(RoundedInput) * kLanes)));
    typedef uint16_t Pairs __attribute__((vector_size(2 * kLanes)));
    UNROLL for (int part = 0; part < kBlockVectors; part++) {
      if (!kBoundsPairs) {
        const Narrow narrow = __builtin_convertvector((Ints)bits[part], Narrow);
        std::memcpy(values + part * kLanes, &narrow, sizeof narrow);
      } else if (part < kBlockVectors / 2) {
        const Pairs pairs = __builtin_convertvector((bits[part] & 0xff) | bits[part + kBlockVectors / 2] << 8, Pairs);
        std::memcpy(values + 2 * part * kLanes, &pairs, sizeof pairs);
      }
    }
  }

  static void set(RoundedInputs* target, int stride, Block* blocks, int count, WeightFetcher& fetcher) {
    float inverses[kRunBlocks];
    for (int at = 0; at < count; at++) {
      Block block = blocks[at];
      fetcher.step();
      block.rotate();
      UNROLL for (int part = 0; part < kBlockVectors; part++) blocks[at].vectors[part] = block.vectors[part];
    }
    for (int at = 0; at < count; at++) {
      fetcher.step();
      const float peak = blocks[at].largestMagnitude<kBoundsPairs>()[0];
      target[at * stride].scale = peak * (1.0f / 127);
      inverses[at] = 127 / (peak < 1e-30f ? 1e-30f : peak);
    }
    for (int at = 0; at < count; at++) {
      fetcher.step();
      Words sums = {}, bits[kBlockVectors];
      UNROLL for (int part = 0; part < kBlockVectors; part++) {
        // Its low byte is the level, and so are the low bits of a sum of these.
        sums += bits[part] = (Words)(blocks[at].vectors[part] * inverses[at] + kRounder);
      }
      target[at * stride].setLevels(bits);
      const Floats total = acrossLanes((Floats)sums, [](Floats own, Floats other, int)
                                                         ALWAYS_INLINE { return (Floats)((Words)own + (Words)other); });
      target[at * stride].correction = static_cast<int16_t>(((Words)total)[0]) * -kWeightOffset;
    }
  }
};

// Writes `rows` rows, from `firstRow` on, as [blocks, rows].
template <typename Inputs>
void prepareInputs(const ProjectArgs& args, int64_t firstRow, int rows, Inputs* target, WeightFetcher fetcher) {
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
      Inputs::set(target + first / kBlock * rows + row, rows, blocks, count, fetcher);
    }
  }
}

}  // namespace
}  // namespace offramp

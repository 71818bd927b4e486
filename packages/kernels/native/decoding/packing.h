#pragma once

#include "../kernels/parallel.h"
#include "integer_dot.h"
#include "panels.h"

// Moves rows into and out of a packed matrix.
namespace offramp {
namespace {

inline uint16_t toBf16(float value) {
  const uint32_t bits = bitsAs<uint32_t>(value);
  return value != value ? 0x7fc0 : static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float fromBf16(uint16_t bits) { return bitsAs<float>(uint32_t{bits} << 16); }

// One output's part of a block.
struct Lane {
  float* first;
  int half;

  float& fp32(int input) const { return first[(2 * input + half) * kLanes]; }
  uint8_t* bytes(int vector) const { return reinterpret_cast<uint8_t*>(first + vector * kLanes); }
  void setBf16(int vector, uint16_t bits) const { std::memcpy(bytes(vector) + 2 * half, &bits, sizeof bits); }
  float bf16(int vector) const {
    uint16_t bits;
    std::memcpy(&bits, bytes(vector) + 2 * half, sizeof bits);
    return fromBf16(bits);
  }
  uint8_t& integer(WeightType type, int input) const {
    const int place = placeOf(input);
    return bytes(1 + (type == WeightType::kInt8 ? place / 4 * 2 + half : place / 4))[kByteOfInput[place % 4]];
  }
};

ALWAYS_INLINE inline Floats levelsOf(Floats values, float step, float lowest, float highest) {
  const Floats levels = nearestWhole(values * (step == 0 ? 0 : 1 / step));
  return levels < lowest ? splat(lowest) : levels > highest ? splat(highest) : levels;
}

// With only sixteen levels it pays to clip the largest weights a little, and to choose which sign gets the eighth.
inline float bestInt4Step(const Block& block, float peak) {
  float best = peak, leastError = INFINITY;
  for (const float levels : {7.0f, 7.5f, 8.0f, 8.5f, 9.0f, -7.0f, -7.5f, -8.0f, -8.5f, -9.0f}) {
    const float step = fromBf16(toBf16(peak / levels));
    Floats errors = {};
    UNROLL for (const Floats vector : block.vectors) {
      const Floats error = levelsOf(vector, step, -8, 7) * step - vector;
      errors += error * error;
    }
    const float error = sumLanes(errors);
    if (error < leastError) best = step, leastError = error;
  }
  return best;
}

template <WeightType Type>
void packBlock(Block block, const Lane lane) {
  if constexpr (isInteger(Type)) {
    constexpr bool kNibbles = Type == WeightType::kInt4;
    constexpr int kSpacing = kNibbles ? 16 : 1;
    block.rotate();
    const float peak = block.largestMagnitude()[0];
    const float step = kNibbles ? bestInt4Step(block, peak) : fromBf16(toBf16(peak / 127));
    lane.setBf16(0, toBf16(step / kSpacing));
    Words stored[kBlockVectors];
    UNROLL for (int at = 0; at < kBlockVectors; at++) {
      const Floats levels = levelsOf(block.vectors[at], step, -128 / kSpacing, 127 / kSpacing);
      stored[at] = (Words)toInts(levels) * kSpacing + kWeightOffset;
    }
    UNROLL for (int quad = 0; quad < kBlock; quad += 4) {
      UNROLL for (int input = quad; input < quad + 4; input++) {
        const uint8_t bits = static_cast<uint8_t>(stored[input / kLanes][input % kLanes]);
        uint8_t& byte = lane.integer(Type, input);
        byte = !kNibbles ? bits : lane.half == 0 ? (byte & 0xf0) | bits >> 4 : (byte & 0x0f) | bits;
      }
    }
  } else {
    for (int input = 0; input < kBlock; input++) {
      const float value = block.vectors[input / kLanes][input % kLanes];
      if (Type == WeightType::kFp32) {
        lane.fp32(input) = value;
      } else {
        lane.setBf16(input, toBf16(value));
      }
    }
  }
}

inline Block unpackBlock(WeightType type, const Lane lane) {
  float values[kBlock];
  for (int input = 0; input < kBlock; input++) {
    if (isInteger(type)) {
      const int byte = lane.integer(type, input);
      const int bits = type == WeightType::kInt8 ? byte : (lane.half == 0 ? byte << 4 : byte) & 0xf0;
      values[input] = static_cast<int8_t>(bits - kWeightOffset) * lane.bf16(0);
    } else {
      values[input] = type == WeightType::kFp32 ? lane.fp32(input) : lane.bf16(input);
    }
  }
  Block block;
  std::memcpy(&block, values, sizeof block);
  if (isInteger(type)) block.rotate();
  return block;
}

int64_t packedWords(const PackedMatrix& matrix) {
  const Panels panels(matrix);
  int64_t words;
  return __builtin_mul_overflow(panels.count, panels.words, &words) ? INT64_MAX : words;
}

void packRows(Workspace& workspace, const PackedMatrix& matrix, int64_t firstRow, int64_t rows, const float* values) {
  constexpr void (*kPackers[])(Block, Lane) = {packBlock<WeightType::kFp32>, packBlock<WeightType::kBf16>,
                                               packBlock<WeightType::kInt8>, packBlock<WeightType::kInt4>};
  const Panels panels(matrix);
  // Rows share words, so each panel has one writer.
  workspace.forEach(panels.count, [&](int64_t panel, int) {
    for (int half = 0; half < 2; half++) {
      for (int lane = 0; lane < panels.lanes(panel, half); lane++) {
        const int64_t row = panels.firstOutput(panel, half) + lane - firstRow;
        if (row < 0 || row >= rows) continue;
        for (int64_t index = 0; index < panels.blocks; index++) {
          Block block = {};
          forBlockVectors(index * kBlock, matrix.inputs, [&](int64_t part, int64_t at, int count) {
            Floats& vector = block.vectors[part] = load(values + row * matrix.inputs + at, count);
            if (matrix.inputScales) vector /= keepLanes(load(matrix.inputScales + at, count), count, 1);
          });
          float* target = matrix.words + panel * panels.words + index * blockWords(matrix.type);
          kPackers[static_cast<int>(matrix.type)](block, {target + lane, half});
        }
      }
    }
  });
}

// The matrix is not gated.
void lookUp(Workspace& workspace, const PackedMatrix& matrix, const int32_t* ids, int64_t rows, float* output) {
  const Panels panels(matrix);
  parallelRows(workspace, rows, 16 * matrix.inputs, [&](int64_t row) {
    const int64_t id = ids[row];
    float* source = matrix.words + id / panels.step * panels.words + id % kLanes;
    float* target = output + row * matrix.inputs;
    for (int64_t index = 0; index < panels.blocks; index++) {
      Block block =
          unpackBlock(matrix.type, {source + index * blockWords(matrix.type), static_cast<int>(id / kLanes % 2)});
      forBlockVectors(index * kBlock, matrix.inputs, [&](int64_t part, int64_t at, int count) {
        Floats vector = block.vectors[part];
        if (matrix.inputScales) vector *= load(matrix.inputScales + at, count);
        store(target + at, vector, count);
      });
    }
  });
}

}  // namespace
}  // namespace offramp

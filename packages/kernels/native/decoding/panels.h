#pragma once

#include "block.h"
#include "matrix_table.h"

// A packed matrix is a run of panels, read from start to end. A panel holds two vectors of outputs, its halves, so a
// lane belongs to one output and no sum crosses lanes. In a gated matrix the halves are gates and what they gate.
//
// A panel is a run of blocks of inputs, the last padded with zeros. A block is these vectors:
//   fp32  for each input, one for each half
//   bf16  for each input, one with the first half in the low 16 bits of each lane and the second in the high ones
//   int8  both halves' scales, as bf16 is; then for each four inputs, one for each half, of weights plus kWeightOffset
//   int4  the same, but the halves share a vector: each has the top four bits of its bytes, and the first lies low
// Integer weights are those of the rotated block.
namespace offramp {
namespace {

constexpr bool isInteger(WeightType type) { return type == WeightType::kInt8 || type == WeightType::kInt4; }

constexpr int64_t blockWords(WeightType type) {
  constexpr int kVectors[] = {2 * kBlock, kBlock, 1 + kBlock / 2, 1 + kBlock / 4};
  return kVectors[static_cast<int>(type)] * kLanes;
}

struct Panels {
  explicit Panels(const PackedMatrix& matrix)
      : blocks(divideUp(matrix.inputs, kBlock)),
        words(blocks * blockWords(matrix.type)),
        width(matrix.gated ? matrix.outputs / 2 : matrix.outputs),
        step(matrix.gated ? kLanes : 2 * kLanes),
        count(divideUp(width, step)),
        halfDistance(matrix.gated ? width : kLanes) {}

  int64_t firstOutput(int64_t panel, int half) const { return panel * step + half * halfDistance; }
  // How many lanes of a half hold outputs.
  int lanes(int64_t panel, int half) const {
    return static_cast<int>(larger(0, smaller(kLanes, width - panel * step - half * (step - kLanes))));
  }

  const int64_t blocks, words;  // of one panel
  const int64_t width;          // of the result, after any gating
  const int64_t step;           // between panels, in columns of the result
  const int64_t count;
  const int64_t halfDistance;
};

template <int Half>
ALWAYS_INLINE inline Floats widenBf16(Floats pairs) {
  return (Floats)(Half == 0 ? (Words)pairs << 16 : (Words)pairs & 0xffff0000);
}

template <int Half>
ALWAYS_INLINE inline Words widenInt4(Floats pairs) {
  return (Half == 0 ? (Words)pairs << 4 : (Words)pairs) & 0xf0f0f0f0;
}

}  // namespace
}  // namespace offramp

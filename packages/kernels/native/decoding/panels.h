#pragma once

#include "codes.h"
#include "short_floats.h"

// A packed matrix is a run of panels, read from start to end. A panel holds two vectors of outputs, its halves, so a
// lane belongs to one output and no sum crosses lanes. In a gated matrix the halves are gates and what they gate.
//
// A panel is a run of spans of inputs, the last padded with zeros. A span of floats is 64 inputs, and has for each:
//   fp32  a vector for each half
//   bf16  a vector with the first half in the low 16 bits of each lane, and the second in the high ones
//   fp16  a vector with the first half's numbers, and then the second's
// A span of a grid is these vectors:
//   scales   one, laid out as bf16 is if the grid is rotated, and otherwise as fp16 is
//   offsets  one, if the grid has them
//   factors  if it has them: a lane's bits go by unit, then half, then group, and a scale's comes before an offset's
//   codes    for each unit and each of its words, as codes.h describes them, a vector for each half
namespace offramp {
namespace {

constexpr int factorsInGroup(const Format& format) { return format.kind == Format::kOffsets ? 2 : 1; }

// Among the bits of a lane's factors. `group` counts from the start of the unit.
constexpr int factorPlace(const Format& format, int unit, int half, int group) {
  return ((2 * unit + half) * (kUnit / format.group) + group) * factorsInGroup(format) * format.factorBits;
}

// The vectors before a span's factors, and before its codes.
constexpr int scaleVectors(const Format& format) { return format.kind == Format::kFloats ? 0 : factorsInGroup(format); }
constexpr int headVectors(const Format& format) {
  return scaleVectors(format) + factorPlace(format, format.span / kUnit, 0, 0) / 32;
}

constexpr int unitWords(const Format& format) { return format.bits * kWordStride; }
constexpr int spanWords(const Format& format) {
  return headVectors(format) * kLanes + format.span / kUnit * unitWords(format);
}

struct Panels {
  explicit Panels(const PackedMatrix& matrix)
      : spans(divideUp(matrix.inputs, formatOf(matrix.type).span)),
        words(spans * spanWords(formatOf(matrix.type))),
        width(matrix.gated ? matrix.outputs / 2 : matrix.outputs),
        step(matrix.gated ? kLanes : 2 * kLanes),
        count(divideUp(width, step)),
        halfDistance(matrix.gated ? width : kLanes) {}

  int64_t firstOutput(int64_t panel, int half) const { return panel * step + half * halfDistance; }
  // How many lanes of a half hold outputs.
  int lanes(int64_t panel, int half) const {
    return static_cast<int>(larger(0, smaller(kLanes, width - panel * step - half * (step - kLanes))));
  }

  const int64_t spans, words;  // of one panel
  const int64_t width;         // of the result, after any gating
  const int64_t step;          // between panels, in columns of the result
  const int64_t count;
  const int64_t halfDistance;
};

}  // namespace
}  // namespace offramp

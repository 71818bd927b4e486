#pragma once

#include "row_statistics.h"
#include "sums.h"

namespace offramp {
namespace {

ALWAYS_INLINE inline void normRow(const NormArgs& args, const float* input, const float* bias, float* output) {
  const RowStatistics statistics = rowStatistics(input, args.width, args.centred, args.epsilon);
  forVectors(args.width, [&](int64_t index, int count) ALWAYS_INLINE {
    const Floats normed = (load(input + index, count) - statistics.mean) * statistics.inverseDeviation;
    const Floats shift = bias ? load(bias + index, count) : Floats{};
    streamStore(output + index, multiplyAdd(normed, load(args.gain + index, count), shift), count);
  });
}

void norm(Workspace& workspace, const NormArgs& args, const float* bias, float* output) {
  parallelRows(workspace, args.rows, args.width,
               [=](int64_t row) { normRow(args, args.input + row * args.width, bias, output + row * args.width); });
}

// With n the normed row and g = dy * gain: dx = (g - n * mean(g * n) - mean(g)) / deviation, the last term only if
// the norm is centred. `gradients` are this row's, and the input's may overwrite the output's.
ALWAYS_INLINE inline void normRowBackward(const NormArgs& args, const float* input, const NormGradients gradients) {
  const RowStatistics statistics = rowStatistics(input, args.width, args.centred, args.epsilon);
  const auto normedAt = [&](int64_t index, int count) ALWAYS_INLINE {
    return (load(input + index, count) - statistics.mean) * statistics.inverseDeviation;
  };
  Floats sums = {}, projections = {};
  forVectors(args.width, [&](int64_t index, int count) ALWAYS_INLINE {
    const Floats normed = normedAt(index, count), incoming = streamLoad(gradients.output + index, count);
    const Floats scaled = incoming * load(args.gain + index, count);
    sums += scaled;
    projections = multiplyAdd(scaled, normed, projections);
    store(gradients.gain + index, multiplyAdd(incoming, normed, load(gradients.gain + index, count)), count);
  });
  const float mean = args.centred ? sumLanes(sums) / args.width : 0, projection = sumLanes(projections) / args.width;
  forVectors(args.width, [&](int64_t index, int count) ALWAYS_INLINE {
    const Floats scaled = load(gradients.output + index, count) * load(args.gain + index, count);
    const Floats direction = multiplyAdd(normedAt(index, count), splat(-projection), scaled - mean);
    const Floats earlier = gradients.addToInput ? load(gradients.input + index, count) : Floats{};
    streamStore(gradients.input + index, multiplyAdd(direction, splat(statistics.inverseDeviation), earlier), count);
  });
}

void normBackward(Workspace& workspace, const NormArgs& args, const NormGradients& gradients) {
  sumOverRows(workspace, args.rows, args.width, gradients.gain, [=](int64_t row, float* gainSums) {
    const int64_t at = row * args.width;
    normRowBackward(args, args.input + at,
                    {gradients.output + at, gradients.input + at, gradients.addToInput, gainSums});
  });
}

}  // namespace
}  // namespace offramp

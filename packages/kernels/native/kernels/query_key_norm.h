#pragma once

#include "norm.h"

namespace offramp {
namespace {

// Each head, or all the heads of a kind, is a short row of an RMS norm.
NormArgs partNorm(const QueryKeyNormArgs& args, int64_t width, const float* gain) {
  return {args.rows, width, false, args.epsilon, args.qkv, gain};
}

// `output` may be `qkv`.
void queryKeyNorm(Workspace& workspace, const QueryKeyNormArgs& args, float* output) {
  const NormArgs queries = partNorm(args, args.queryWidth, args.queryGain);
  const NormArgs keys = partNorm(args, args.keyWidth, args.keyGain);
  const int64_t keysStart = args.shape.heads * args.shape.headSize;
  const int64_t kvWidth = args.shape.kvHeads * args.shape.headSize, valuesStart = keysStart + kvWidth;
  parallelRows(workspace, args.rows, valuesStart + kvWidth, [=](int64_t row) {
    const float* from = args.qkv + row * (valuesStart + kvWidth);
    float* to = output + row * (valuesStart + kvWidth);
    for (int64_t at = 0; at < valuesStart; at += at < keysStart ? queries.width : keys.width) {
      normRow(at < keysStart ? queries : keys, from + at, nullptr, to + at);
    }
    std::memmove(to + valuesStart, from + valuesStart, kvWidth * sizeof(float));
  });
}

void queryKeyNormBackward(Workspace& workspace, const QueryKeyNormArgs& args, float* gradient, float* queryGainGradient,
                          float* keyGainGradient) {
  const int64_t keysStart = args.shape.heads * args.shape.headSize;
  const int64_t kvWidth = args.shape.kvHeads * args.shape.headSize, width = keysStart + 2 * kvWidth;
  const auto backward = [&](int64_t first, int64_t end, const NormArgs norm, float* gainGradient) {
    sumOverRows(workspace, args.rows, norm.width, gainGradient, [=](int64_t row, float* gainSums) {
      for (int64_t at = row * width + first; at < row * width + end; at += norm.width) {
        normRowBackward(norm, norm.input + at, {gradient + at, gradient + at, false, gainSums});
      }
    });
  };
  backward(0, keysStart, partNorm(args, args.queryWidth, args.queryGain), queryGainGradient);
  backward(keysStart, keysStart + kvWidth, partNorm(args, args.keyWidth, args.keyGain), keyGainGradient);
}

}  // namespace
}  // namespace offramp

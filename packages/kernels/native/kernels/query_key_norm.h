#pragma once

#include "norm.h"

namespace offramp {
namespace {

// Each head is a short row of an RMS norm.
NormArgs headNorm(const QueryKeyNormArgs& args, const float* gain) {
  return {args.rows, args.shape.headSize, false, args.epsilon, args.qkv, gain};
}

void queryKeyNorm(Workspace& workspace, const QueryKeyNormArgs& args, float* output) {
  const NormArgs queries = headNorm(args, args.queryGain), keys = headNorm(args, args.keyGain);
  const int64_t headSize = args.shape.headSize, keysStart = args.shape.heads * headSize;
  const int64_t kvWidth = args.shape.kvHeads * headSize, valuesStart = keysStart + kvWidth;
  parallelRows(workspace, args.rows, valuesStart + kvWidth, [=](int64_t row) {
    const float* from = args.qkv + row * (valuesStart + kvWidth);
    float* to = output + row * (valuesStart + kvWidth);
    for (int64_t at = 0; at < valuesStart; at += headSize) {
      normRow(at < keysStart ? queries : keys, from + at, nullptr, to + at);
    }
    std::memmove(to + valuesStart, from + valuesStart, kvWidth * sizeof(float));
  });
}

void queryKeyNormBackward(Workspace& workspace, const QueryKeyNormArgs& args, float* gradient, float* queryGainGradient,
                          float* keyGainGradient) {
  const int64_t headSize = args.shape.headSize, width = (args.shape.heads + 2 * args.shape.kvHeads) * headSize;
  const auto backward = [&](int64_t firstHead, int64_t heads, const float* gain, float* gainGradient) {
    const NormArgs norm = headNorm(args, gain);
    sumOverRows(workspace, args.rows, headSize, gainGradient, [=](int64_t row, float* gainSums) {
      for (int64_t head = firstHead; head < firstHead + heads; head++) {
        const int64_t at = row * width + head * headSize;
        normRowBackward(norm, norm.input + at, {gradient + at, gradient + at, false, gainSums});
      }
    });
  };
  backward(0, args.shape.heads, args.queryGain, queryGainGradient);
  backward(args.shape.heads, args.shape.kvHeads, args.keyGain, keyGainGradient);
}

}  // namespace
}  // namespace offramp

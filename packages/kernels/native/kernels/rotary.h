#pragma once

#include "parallel.h"

namespace offramp {
namespace {

void rotary(Workspace& workspace, const RotaryArgs& args) {
  const int64_t headSize = args.shape.headSize, half = args.rotated / 2;
  const int64_t rotatedHeads = args.shape.heads + args.shape.kvHeads;
  const int64_t width = (rotatedHeads + args.shape.kvHeads) * headSize;
  parallelRows(workspace, args.rows, width, [=](int64_t row) {
    const float* angles = args.angles + row % args.period * args.rotated;
    for (int64_t head = 0; head < rotatedHeads; head++) {
      float* values = args.qkv + row * width + head * headSize;
      forVectors(half, [&](int64_t index, int count) ALWAYS_INLINE {
        const Floats cosine = load(angles + index, count);
        const Floats sine = load(angles + half + index, count) * (args.inverse ? -1.0f : 1.0f);
        __builtin_prefetch(values + 2 * width + index, 1);
        __builtin_prefetch(values + 2 * width + half + index, 1);
        const Floats first = load(values + index, count), second = load(values + half + index, count);
        store(values + index, multiplyAdd(first, cosine, -second * sine), count);
        store(values + half + index, multiplyAdd(second, cosine, first * sine), count);
      });
    }
  });
}

}  // namespace
}  // namespace offramp

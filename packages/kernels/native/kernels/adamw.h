#pragma once

#include "parallel.h"

namespace offramp {
namespace {

void adamw(Workspace& workspace, const AdamWArgs& args) {
  const float gradientScale = args.gradientScale, epsilon = args.epsilon;
  const float beta1 = args.beta1, beta2 = args.beta2, meanRate = 1 - args.beta1, varianceRate = 1 - args.beta2;
  const float decay = 1 - args.learningRate * args.weightDecay;
  const float stepSize = args.learningRate / (1 - __builtin_pow(args.beta1, args.step));
  const float deviationScale = 1 / __builtin_sqrt(1 - __builtin_pow(args.beta2, args.step));
  parallelVectors(workspace, args.count, [=](int64_t index, int count) ALWAYS_INLINE {
    const Floats gradient = streamLoad(args.gradient + index, count) * gradientScale;
    const Floats mean = multiplyAdd(streamLoad(args.mean + index, count), splat(beta1), gradient * meanRate);
    const Floats variance =
        multiplyAdd(streamLoad(args.variance + index, count), splat(beta2), gradient * gradient * varianceRate);
    const Floats direction = mean / multiplyAdd(squareRoot(variance), splat(deviationScale), splat(epsilon));
    store(args.weight + index, multiplyAdd(direction, splat(-stepSize), streamLoad(args.weight + index, count) * decay),
          count);
    store(args.mean + index, mean, count);
    store(args.variance + index, variance, count);
    store(args.gradient + index, Floats{}, count);
  });
}

}  // namespace
}  // namespace offramp

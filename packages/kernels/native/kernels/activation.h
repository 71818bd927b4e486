#pragma once

#include "activation_function.h"
#include "parallel.h"

namespace offramp {
namespace {

// Calls body(f(gate), gateIndex, outputIndex, count) for every vector. A gated row's up half is `width` further on.
template <ActivationKind Kind, typename Body>
void forActivated(Workspace& workspace, const ActivationArgs& args, const Body& body) {
  parallelRows(workspace, args.rows, args.width, [args, body](int64_t row) {
    const int64_t inputRow = row * args.width * (args.gated ? 2 : 1);
    forVectors(args.width, [&](int64_t column, int count) ALWAYS_INLINE {
      const int64_t gate = inputRow + column;
      body(activate<Kind>(streamLoad(args.input + gate, count)), gate, row * args.width + column, count);
    });
  });
}

template <typename Body>
void forActivated(Workspace& workspace, const ActivationArgs& args, const Body& body) {
  switch (args.kind) {
    case ActivationKind::kGelu:
      return forActivated<ActivationKind::kGelu>(workspace, args, body);
    case ActivationKind::kGeluTanh:
      return forActivated<ActivationKind::kGeluTanh>(workspace, args, body);
    case ActivationKind::kRelu:
      return forActivated<ActivationKind::kRelu>(workspace, args, body);
    default:
      return forActivated<ActivationKind::kSilu>(workspace, args, body);
  }
}

void activation(Workspace& workspace, const ActivationArgs& args, float* output) {
  forActivated(workspace, args, [=](Activated f, int64_t gate, int64_t index, int count) ALWAYS_INLINE {
    streamStore(output + index, args.gated ? f.value * streamLoad(args.input + gate + args.width, count) : f.value,
                count);
  });
}

void activationBackward(Workspace& workspace, const ActivationArgs& args, const float* outputGradient,
                        float* inputGradient) {
  forActivated(workspace, args, [=](Activated f, int64_t gate, int64_t index, int count) ALWAYS_INLINE {
    Floats incoming = streamLoad(outputGradient + index, count);
    if (args.gated) {
      const Floats up = streamLoad(args.input + gate + args.width, count);
      streamStore(inputGradient + gate + args.width, incoming * f.value, count);
      incoming *= up;
    }
    streamStore(inputGradient + gate, incoming * f.slope, count);
  });
}

}  // namespace
}  // namespace offramp

#pragma once

#include "../kernels/activation_function.h"
#include "panel_product.h"

namespace offramp {
namespace {

// Far enough ahead to cover the memory's latency.
constexpr int64_t kPrefetchBytes = OFFRAMP_DISTANCE;
// Up to this many rows, every thread prepares its own copy of the inputs, which is quicker than waiting for a shared
// one.
constexpr int64_t kPrivateRows = 16;

inline Floats activated(ActivationKind kind, Floats values) {
  switch (kind) {
    case ActivationKind::kGelu:
      return activate<ActivationKind::kGelu>(values).value;
    case ActivationKind::kGeluTanh:
      return activate<ActivationKind::kGeluTanh>(values).value;
    case ActivationKind::kRelu:
      return activate<ActivationKind::kRelu>(values).value;
    case ActivationKind::kSilu:
      return activate<ActivationKind::kSilu>(values).value;
    default:
      return values;
  }
}

// Turns a tile's sums, [rows, 2 halves], into outputs.
inline void finishTile(const ProjectArgs& args, const Panels& panels, int64_t panel, int64_t firstRow, int rows,
                       const Floats* sums) {
  const auto biasOf = [&](int half) ALWAYS_INLINE {
    return args.bias ? load(args.bias + panels.firstOutput(panel, half), panels.lanes(panel, half)) : Floats{};
  };
  const bool gated = args.matrix.gated;
  for (int half = 0; half < (gated ? 1 : 2) && panels.lanes(panel, half) > 0; half++) {
    const int count = panels.lanes(panel, half);
    const Floats bias = biasOf(half), gatedBias = gated ? biasOf(1) : Floats{};
    float* output = args.output + firstRow * panels.width + panels.firstOutput(panel, half);
    for (int row = 0; row < rows; row++, output += panels.width) {
      Floats values = activated(args.activation, sums[2 * row + half] + bias);
      if (gated) values *= sums[2 * row + 1] + gatedBias;
      store(output, args.accumulate ? load(output, count) + values : values, count);
    }
  }
}

template <WeightType Type>
void projectAs(Workspace& workspace, const ProjectArgs& args) {
  using Inputs = InputsFor<Type>;
  const Panels panels(args.matrix);
  const int64_t tiles = divideUp(args.rows, kTileRows), tileInputs = kTileRows * panels.blocks;
  const int64_t floats = args.rows * panels.blocks * sizeof(Inputs) / sizeof(float);
  const auto rowsOf = [&](int64_t tile) { return static_cast<int>(smaller(kTileRows, args.rows - tile * kTileRows)); };
  const auto prepare = [&](int64_t tile, Inputs* inputs) {
    prepareInputs(args, tile * kTileRows, rowsOf(tile), inputs + tile * tileInputs);
  };

  Inputs* shared = nullptr;
  if (args.rows > kPrivateRows) {
    shared = reinterpret_cast<Inputs*>(workspace.sharedScratch(floats));
    workspace.forEach(tiles, [&](int64_t tile, int) { prepare(tile, shared); });
  }
  float* const* scratch = workspace.threadScratch(shared ? 1 : floats);
  const int64_t panelBytes = panels.words * sizeof(float);
  bool prepared[kMaxThreads];
  std::memset(prepared, shared != nullptr, workspace.threads());
  workspace.forEach(panels.count, [&](int64_t panel, int thread) {
    const float* weights = args.matrix.words + panel * panels.words;
    const char* bytes = reinterpret_cast<const char*>(weights);
    Inputs* inputs = shared ? shared : reinterpret_cast<Inputs*>(scratch[thread]);
    if (!prepared[thread]) {
      prepared[thread] = true;
      for (int64_t at = 0; at < kPrefetchBytes; at += 64) __builtin_prefetch(bytes + at, 0, OFFRAMP_LOCALITY);
      for (int64_t tile = 0; tile < tiles; tile++) prepare(tile, inputs);
    }
    for (int64_t tile = 0; tile < tiles; tile++) {
      // Several tiles read this panel from the cache, and share out the fetching of the next.
      const Prefetcher ahead = {bytes + (tiles == 1 ? kPrefetchBytes : panelBytes + panelBytes * tile / tiles),
                                divideUp(64, tiles)};
      Floats sums[2 * kTileRows];
      panelProduct<Type>(rowsOf(tile), weights, panels.blocks, inputs + tile * tileInputs, ahead, sums);
      finishTile(args, panels, panel, tile * kTileRows, rowsOf(tile), sums);
    }
  });
}

void project(Workspace& workspace, const ProjectArgs& args) {
  constexpr void (*kByType[])(Workspace&, const ProjectArgs&) = {
      projectAs<WeightType::kFp32>, projectAs<WeightType::kBf16>, projectAs<WeightType::kInt8>,
      projectAs<WeightType::kInt4>};
  kByType[static_cast<int>(args.matrix.type)](workspace, args);
}

}  // namespace
}  // namespace offramp

#pragma once

#include "../kernels/activation_function.h"
#include "panel_product.h"

namespace offramp {
namespace {

// What a thread fetches before it prepares the inputs.
constexpr int64_t kOpeningBytes = 4096;
// How much of the next matrix a waiting thread fetches: a part of its second-level cache.
constexpr int64_t kIdleBytes = 256 << 10;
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

// Takes a tile's output lines from the cores that last read them, and fetches its bias, while the sums are worked out.
ALWAYS_INLINE inline void claimOutputs(const ProjectArgs& args, const Panels& panels, int64_t panel, int64_t firstRow,
                                       int rows) {
  for (int64_t at = panel * panels.step; at < (panel + 1) * panels.step; at += 16) {
    if (args.bias) __builtin_prefetch(args.bias + at);
    for (int row = 0; row < rows; row++) __builtin_prefetch(args.output + (firstRow + row) * panels.width + at, 1);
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

// One call's work. It holds copies, so that another core fetches it all at once and follows no pointers.
template <WeightType Type>
struct alignas(64) Projection {
  using Inputs = InputsFor<Type>;

  Projection(Workspace& threads, const ProjectArgs& given)
      : args(given), panels(given.matrix), tiles(divideUp(given.rows, kTileRows)), workspace(threads) {
    const int64_t floats = args.rows * panels.blocks * sizeof(Inputs) / sizeof(float);
    if (args.rows > kPrivateRows) {
      shared = reinterpret_cast<Inputs*>(workspace.sharedScratch(floats));
      workspace.forEach(tiles, [this](int64_t tile, int) { prepare(tile, shared, {}); });
    } else {
      scratch = workspace.threadScratch(floats);
    }
    call = workspace.newCall();
  }

  int rowsOf(int64_t tile) const { return static_cast<int>(smaller(kTileRows, args.rows - tile * kTileRows)); }

  void prepare(int64_t tile, Inputs* inputs, WeightFetcher fetcher) const {
    prepareInputs(args, tile * kTileRows, rowsOf(tile), inputs + tile * kTileRows * panels.blocks, fetcher);
  }

  // Memory would otherwise rest while threads meet, attend and return to JavaScript, which takes a third of a token.
  void planReadAhead(int thread) const {
    const int64_t share = args.followingWords / workspace.threads();
    const float* start = args.matrix.words + panels.count * panels.words + thread * share;
    workspace.readAheadWhenIdle(thread, start, smaller(kIdleBytes, share * sizeof(float)));
  }

  void operator()(int64_t panel, int thread) const {
    const float* weights = args.matrix.words + panel * panels.words;
    const char* bytes = reinterpret_cast<const char*>(weights);
    Inputs* inputs = shared ? shared : reinterpret_cast<Inputs*>(scratch[thread]);
    if (workspace.joins(call, thread)) {
      // These lines are in other cores' caches, and asking for them together overlaps the waits.
      for (int64_t at = 0; !shared && at < args.rows * args.matrix.inputs; at += 16)
        __builtin_prefetch(args.input + at);
      for (int64_t at = 0; at < kOpeningBytes; at += 64) __builtin_prefetch(bytes + at);
      for (int64_t tile = 0; !shared && tile < tiles; tile++) prepare(tile, inputs, {bytes + kOpeningBytes});
      planReadAhead(thread);
    }
    const int64_t panelBytes = panels.words * sizeof(float);
    for (int64_t tile = 0; tile < tiles; tile++) {
      // Several tiles read this panel from the cache, and share out the fetching of the next.
      const Prefetcher ahead =
          tiles == 1 ? Prefetcher::ofStream(bytes, args.rows)
                     : Prefetcher{bytes + panelBytes + panelBytes * tile / tiles, divideUp(64, tiles), false};
      Floats sums[2 * kTileRows];
      claimOutputs(args, panels, panel, tile * kTileRows, rowsOf(tile));
      panelProduct<Type>(rowsOf(tile), weights, panels.blocks, inputs + tile * kTileRows * panels.blocks, ahead, sums);
      finishTile(args, panels, panel, tile * kTileRows, rowsOf(tile), sums);
    }
  }

  const ProjectArgs args;
  const Panels panels;
  const int64_t tiles;
  Workspace& workspace;
  Inputs* shared = nullptr;
  float* const* scratch = nullptr;
  uint64_t call;
};

template <WeightType Type>
void projectAs(Workspace& workspace, const ProjectArgs& args) {
  const Projection<Type> projection(workspace, args);
  workspace.forEach(projection.panels.count, projection);
}

void project(Workspace& workspace, const ProjectArgs& args) {
  constexpr void (*kByType[])(Workspace&, const ProjectArgs&) = {
      projectAs<WeightType::kFp32>, projectAs<WeightType::kBf16>, projectAs<WeightType::kInt8>,
      projectAs<WeightType::kInt4>};
  kByType[static_cast<int>(args.matrix.type)](workspace, args);
}

}  // namespace
}  // namespace offramp

#pragma once

#include "../kernels/activation_function.h"
#include "panel_kernels.h"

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
    for (int row = 0; row < rows; row++) __builtin_prefetch(args.output + (firstRow + row) * args.outputStride + at, 1);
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
    float* output = args.output + firstRow * args.outputStride + panels.firstOutput(panel, half);
    for (int row = 0; row < rows; row++, output += args.outputStride) {
      Floats values = activated(args.activation, sums[2 * row + half] + bias);
      if (gated) values *= sums[2 * row + 1] + gatedBias;
      if (args.merging == Merging::kAdd) values += load(output, count);
      if (args.merging == Merging::kMultiply) values *= load(output, count);
      store(output, values, count);
    }
  }
}

// One call's work. It holds copies, so that another core fetches it all at once and follows no pointers.
struct alignas(64) Projection {
  Projection(Workspace& threads, const ProjectArgs& given, bool fetchesAcrossPages)
      : args(given),
        panels(given.matrix),
        kernels(kernelsOf(given.matrix.type)),
        rowWords(divideUp(given.matrix.inputs, kBlock) * kernels.inputs.blockBytes / sizeof(float)),
        unpackedWords(given.rows > kernels.mostPackedRows ? panels.spans * kernels.unpackedSpanWords : 0),
        products(unpackedWords ? kernels.ofUnpacked : kernels.ofPacked),
        acrossPages(fetchesAcrossPages),
        workspace(threads) {
    const bool shares = args.rows > kPrivateRows;
    if (!shares || unpackedWords)
      scratch = workspace.threadScratch(unpackedWords + (shares ? 0 : args.rows * rowWords));
    if (shares) {
      shared = workspace.sharedScratch(args.rows * rowWords);
      workspace.forEach(divideUp(args.rows, kTileRows), [this](int64_t task, int) {
        prepare(task * kTileRows, smaller(args.rows, (task + 1) * kTileRows), shared, {});
      });
    }
    call = workspace.newCall();
  }

  // Of the tile that starts at row `first`. No tile crosses a multiple of kTileRows.
  int tileRows(int64_t first) const {
    int rows = static_cast<int>(smaller(kTileRows, args.rows - first));
    while (!products[rows - 1]) rows--;
    return rows;
  }

  void prepare(int64_t first, int64_t end, float* inputs, WeightFetcher fetcher) const {
    for (int rows; first < end; first += rows) {
      rows = tileRows(first);
      prepareInputs(args, kernels.inputs, first, rows, inputs + first * rowWords, fetcher);
    }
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
    float* inputs = shared ? shared : scratch[thread] + unpackedWords;
    if (workspace.joins(call, thread)) {
      // These lines are in other cores' caches, and asking for them together overlaps the waits.
      for (int64_t at = 0; !shared && at < args.rows * args.matrix.inputs; at += 16)
        __builtin_prefetch(args.input + at);
      for (int64_t at = 0; at < kOpeningBytes; at += 64) __builtin_prefetch(bytes + at);
      if (!shared) prepare(0, args.rows, inputs, {bytes + kOpeningBytes});
      planReadAhead(thread);
    }
    if (unpackedWords) {
      kernels.unpack(weights, panels.spans, scratch[thread]);
      weights = scratch[thread];
    }
    const char* nextPanel = bytes + panels.words * sizeof(float);
    for (int64_t first = 0, rows; first < args.rows; first += rows) {
      rows = tileRows(first);
      // Several tiles read this panel from the cache, and share out the fetching of the next.
      const Prefetcher ahead =
          rows == args.rows && !unpackedWords
              ? Prefetcher::ofStream(bytes, rows == 1 && formatOf(args.matrix.type).bits >= 8, acrossPages)
              : Prefetcher{nextPanel + first * bytesForRow, (rows * paceForRow + 255) / 256, false};
      Floats sums[2 * kTileRows];
      claimOutputs(args, panels, panel, first, rows);
      products[rows - 1](weights, args.matrix.inputs, inputs + first * rowWords, ahead, sums);
      finishTile(args, panels, panel, first, rows, sums);
    }
  }

  const ProjectArgs args;
  const Panels panels;
  const PanelKernels& kernels;
  const int64_t rowWords;       // of prepared inputs
  const int64_t unpackedWords;  // of a panel, or 0 if it is multiplied as it is
  const Product* const products;
  const bool acrossPages;
  // Each row's share of the next panel, and of a prefetcher's pace in 256ths.
  const int64_t bytesForRow = panels.words * sizeof(float) / args.rows;
  const int64_t paceForRow = divideUp(256 * 64 * panels.words, larger(unpackedWords, panels.words) * args.rows);
  Workspace& workspace;
  float* shared = nullptr;
  float* const* scratch = nullptr;
  uint64_t call;
};

template <bool AcrossPages>
void project(Workspace& workspace, const ProjectArgs& args) {
  const Projection projection(workspace, args, AcrossPages);
  workspace.forEach(projection.panels.count, projection);
}

}  // namespace
}  // namespace offramp

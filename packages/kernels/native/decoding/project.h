#pragma once

#include "../kernels/activation_function.h"
#include "panel_kernels.h"

namespace offramp {
namespace {

// What a thread fetches before it prepares the inputs.
constexpr int64_t kOpeningBytes = 4096;
// How much of the next matrix a waiting thread fetches: a part of its second-level cache.
constexpr int64_t kIdleBytes = 256 << 10;
// Claiming a task takes an atomic operation, which is a twentieth of a small panel's time. So a task is a run of panels
// of up to this size, as long as each thread still gets enough tasks for them all to end together.
constexpr int64_t kTaskBytes = 32 << 10, kThreadTasks = 12;

// For a few rows, every thread prepares its own copy of the inputs, which is quicker than waiting for a shared one.
// AVX2 rounds slowly enough that sharing pays from two tiles on, unless the rows are short.
inline bool sharesInputs(const ProjectArgs& args) {
  const bool roundsSlowly = kAddsInShorts && formatOf(args.matrix.type).kind != Format::kFloats;
  return args.rows > 16 || (roundsSlowly && args.rows > kTileRows && args.rows * args.matrix.inputs >= 4096);
}

template <ActivationKind Kind>
void activateEach(Floats* first, const Floats* end, int stride) {
  for (; first < end; first += stride) *first = activate<Kind>(*first).value;
}

ALWAYS_INLINE inline void activateEach(ActivationKind kind, Floats* first, const Floats* end, int stride) {
  switch (kind) {
    case ActivationKind::kGelu:
      return activateEach<ActivationKind::kGelu>(first, end, stride);
    case ActivationKind::kGeluTanh:
      return activateEach<ActivationKind::kGeluTanh>(first, end, stride);
    case ActivationKind::kRelu:
      return activateEach<ActivationKind::kRelu>(first, end, stride);
    case ActivationKind::kSilu:
      return activateEach<ActivationKind::kSilu>(first, end, stride);
    default:
      return;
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
ALWAYS_INLINE inline void finishTile(const ProjectArgs& args, const Panels& panels, int64_t panel, int64_t firstRow,
                                     int rows, Floats* sums) {
  const bool gated = args.matrix.gated;
  for (int half = 0; half < 2; half++) {
    const Floats bias =
        args.bias ? load(args.bias + panels.firstOutput(panel, half), panels.lanes(panel, half)) : Floats{};
    for (int row = 0; row < rows; row++) sums[2 * row + half] += bias;
  }
  for (int at = 0; args.addend && at < 2 * rows; at++) {
    const float* addend = args.addend + (firstRow + at / 2) * args.addendStride;
    sums[at] += load(addend + panels.firstOutput(panel, at % 2), panels.lanes(panel, at % 2));
  }
  activateEach(args.activation, sums, sums + 2 * rows, gated ? 2 : 1);
  const int64_t first = panel * panels.step;
  forVectors(smaller(panels.step, panels.width - first), [&](int64_t column, int count) ALWAYS_INLINE {
    float* output = args.output + firstRow * args.outputStride + first + column;
    for (int row = 0; row < rows; row++, output += args.outputStride) {
      Floats values = sums[2 * row + (column > 0)];
      if (gated) values *= sums[2 * row + 1];
      if (args.merging == Merging::kAdd) values += load(output, count);
      if (args.merging == Merging::kMultiply) values *= load(output, count);
      store(output, values, count);
    }
  });
}

// One call's work. It holds copies, so that another core fetches it all at once and follows no pointers.
struct alignas(64) Projection {
  Projection(Workspace& threads, const ProjectArgs& given, const PanelKernels& chosen, bool fetchesAcrossPages)
      : args(given),
        panels(given.matrix),
        kernels(chosen),
        rowWords(divideUp(given.matrix.inputs, kBlock) * kernels.inputs.blockBytes / sizeof(float)),
        unpackedWords(given.rows > kernels.mostPackedRows ? panels.spans * kernels.unpackedSpanWords : 0),
        products(unpackedWords ? kernels.ofUnpacked : kernels.ofPacked),
        acrossPages(fetchesAcrossPages),
        workspace(threads) {
    const bool shares = sharesInputs(args);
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

  void operator()(int64_t task, int thread) const {
    const int64_t first = task * taskPanels, end = smaller(panels.count, first + taskPanels);
    float* inputs = shared ? shared : scratch[thread] + unpackedWords;
    if (workspace.joins(call, thread)) {
      const char* bytes = reinterpret_cast<const char*>(args.matrix.words + first * panels.words);
      // These lines are in other cores' caches, and asking for them together overlaps the waits.
      for (int64_t at = 0; !shared && at < args.rows * args.matrix.inputs; at += 16)
        __builtin_prefetch(args.input + at);
      for (int64_t at = 0; at < kOpeningBytes; at += 64) __builtin_prefetch(bytes + at);
      if (!shared) prepare(0, args.rows, inputs, {bytes + kOpeningBytes});
      planReadAhead(thread);
    }
    for (int64_t panel = first; panel < end; panel++) multiply(panel, inputs, thread);
  }

  ALWAYS_INLINE void multiply(int64_t panel, const float* inputs, int thread) const {
    const float* weights = args.matrix.words + panel * panels.words;
    const char* bytes = reinterpret_cast<const char*>(weights);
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
              : Prefetcher{nextPanel + first * bytesForRow, static_cast<int32_t>((rows * paceForRow + 255) / 256),
                           false};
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
  const int64_t taskPanels = larger(
      1, smaller(kTaskBytes / (panels.words * sizeof(float)), panels.count / (kThreadTasks * workspace.threads())));
  float* shared = nullptr;
  float* const* scratch = nullptr;
  uint64_t call;
};

// short_product.h says what `Zen2` changes.
template <bool AcrossPages, bool Zen2 = false>
void project(Workspace& workspace, const ProjectArgs& args) {
  const Projection projection(workspace, args, kernelsOf<Zen2>(args.matrix.type), AcrossPages);
  workspace.forEach(divideUp(projection.panels.count, projection.taskPanels), projection);
}

}  // namespace
}  // namespace offramp

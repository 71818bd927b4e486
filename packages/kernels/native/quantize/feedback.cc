#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <new>

#include "gptq.h"

namespace offramp {
namespace {

constexpr int64_t kSpan = kRotatedSpan;
// A task's rows, which lie side by side, with a line for each column. It rounds kRows of them at a time.
constexpr int64_t kTaskRows = 192;
constexpr int kRows = 16;

typedef float Quad __attribute__((vector_size(16), aligned(4), may_alias));
using Span = float[kSpan][kRows];

inline float roundToBf16(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  bits = (bits + 0x8000) & 0xffff0000;
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

// Levels are whole, so the nearest one changes only at a multiple of a half.
struct Nearest {
  static constexpr int kHalves = 512;

  explicit Nearest(const GptqArgs& args) {
    for (int half = 0, at = 0; half < kHalves; half++) {
      while (at + 1 < args.levelCount && args.levels[at] + args.levels[at + 1] <= half - kHalves / 2) at++;
      level[half] = args.levels[at];
      code[half] = static_cast<uint8_t>(args.firstCode + at);
    }
  }

  float level[kHalves];
  uint8_t code[kHalves];
};

// Adds to `sums` what the errors of the span's later columns mean for this one, given its row of R.
inline void addFeedback(float (&sums)[kRows], const float* factors, int64_t column, const Span& errors) {
  Quad totals[kRows / 4] = {};
  for (int64_t later = column + 1; later < kSpan; later++) {
    const Quad* line = reinterpret_cast<const Quad*>(errors[later]);
#pragma GCC unroll 4
    for (int at = 0; at < kRows / 4; at++) totals[at] += factors[later] * line[at];
  }
  const float inverse = 1 / factors[column];
  for (int at = 0; at < kRows / 4; at++) reinterpret_cast<Quad*>(sums)[at] += inverse * totals[at];
}

struct Trial {
  float scales[kRows], costs[kRows];
  int32_t halves[kSpan][kRows];

  // `square` is the span's part of R's diagonal.
  void run(const Span& targets, const float* square, int64_t side, const Nearest& nearest) {
    Span errors;
    float inverses[kRows];
    for (int row = 0; row < kRows; row++) costs[row] = 0, inverses[row] = scales[row] == 0 ? 0 : 2 / scales[row];
    for (int64_t column = kSpan; column-- > 0;) {
      float wanted[kRows], rounded[kRows];
      std::memcpy(wanted, targets[column], sizeof wanted);
      addFeedback(wanted, square + column * side, column, errors);
      for (int row = 0; row < kRows; row++) {
        const float half = wanted[row] * inverses[row] + Nearest::kHalves / 2, low = half > 0 ? half : 0;
        halves[column][row] = static_cast<int32_t>(low < Nearest::kHalves - 1 ? low : Nearest::kHalves - 1);
      }
      for (int row = 0; row < kRows; row++) rounded[row] = nearest.level[halves[column][row]] * scales[row];
      const float pivot = square[column * side + column];
      for (int row = 0; row < kRows; row++) {
        errors[column][row] = targets[column][row] - rounded[row];
        const float term = pivot * (wanted[row] - rounded[row]);
        costs[row] += term * term;
      }
    }
  }
};

// Feedback moves the weights too far for a scale to be chosen beforehand, so each is tried in full.
Trial bestTrial(const GptqArgs& args, const Span& targets, const float* square, const Nearest& nearest) {
  const float lowest = args.levels[0], highest = args.levels[args.levelCount - 1];
  // The finer the grid, the less it pays to clip.
  const float spread = 0.5f / std::sqrt(static_cast<float>(args.levelCount));
  float least[kRows] = {}, most[kRows] = {};
  for (const auto& line : targets)
    for (int row = 0; row < kRows; row++)
      least[row] = std::min(least[row], line[row]), most[row] = std::max(most[row], line[row]);
  Trial best, trial;
  for (int64_t index = 0; index < 2 * args.trials; index++) {
    const float stretch = 1 + spread * ((index / 2 * 2 + 1.0f) / args.trials - 1);
    for (int row = 0; row < kRows; row++) {
      const float fitting = index % 2 ? std::min(most[row] / lowest, least[row] / highest)
                                      : std::max(least[row] / lowest, most[row] / highest);
      trial.scales[row] = std::abs(fitting) < 1e-30f ? 0 : roundToBf16(fitting * stretch);
    }
    trial.run(targets, square, paddedToSpans(args.factor.inputs), nearest);
    for (int row = 0; row < kRows; row++) {
      if (index > 0 && !(trial.costs[row] < best.costs[row])) continue;
      best.costs[row] = trial.costs[row];
      best.scales[row] = trial.scales[row];
      for (int64_t column = 0; column < kSpan; column++) best.halves[column][row] = trial.halves[column][row];
    }
  }
  return best;
}

// `lines` is [side + kSpan, kTaskRows]. A column's line holds its weights until they are rounded, and then their
// errors.
void roundTask(Matmul matmul, Workspace& workspace, const GptqArgs& args, int64_t firstRow, float* lines) {
  const int64_t inputs = args.factor.inputs, side = paddedToSpans(inputs);
  const int64_t rows = std::min(kTaskRows, args.rows - firstRow);
  const Nearest nearest(args);
  float* carried = lines + side * kTaskRows;
  std::fill_n(lines, (side + kSpan) * kTaskRows, 0.0f);
  for (int64_t first = 0; first < side; first += kSpan) {
    for (int64_t row = 0; row < rows; row++)
      for (int64_t column = first; column < std::min(first + kSpan, inputs); column++)
        lines[column * kTaskRows + row] = args.weights[(firstRow + row) * inputs + column] / args.inputScales[column];
    rotateLines(lines + first * kTaskRows, kTaskRows, kTaskRows);
  }

  for (int64_t first = side - kSpan; first >= 0; first -= kSpan) {
    const float* square = args.factor.values + first * side + first;
    float* own = lines + first * kTaskRows;
    if (const int64_t later = side - first - kSpan) {
      const Factor left = {square + kSpan, side, false}, right = {own + kSpan * kTaskRows, kTaskRows, false};
      matmul(workspace, {kSpan, rows, later, left, right, carried, kTaskRows, 1, nullptr, 0, nullptr, false});
    }
    for (int64_t start = 0; start < rows; start += kRows) {
      // The change to this span that would cancel the later spans' errors in its terms, by back-substitution.
      Span ideal, targets;
      for (int64_t column = kSpan; column-- > 0;) {
        const float* factors = square + column * side;
        float shifts[kRows];
        for (int row = 0; row < kRows; row++) shifts[row] = carried[column * kTaskRows + start + row] / factors[column];
        addFeedback(shifts, factors, column, ideal);
        for (int row = 0; row < kRows; row++) {
          ideal[column][row] = -shifts[row];
          targets[column][row] = own[column * kTaskRows + start + row] + shifts[row];
        }
      }
      const Trial best = bestTrial(args, targets, square, nearest);
      for (int row = 0; row < std::min<int64_t>(kRows, rows - start); row++) {
        const int64_t place = (firstRow + start + row) * side + first;
        args.scales[place / kSpan] = best.scales[row];
        for (int64_t column = 0; column < kSpan; column++) {
          args.codes[place + column] = nearest.code[best.halves[column][row]];
          own[column * kTaskRows + start + row] -= nearest.level[best.halves[column][row]] * best.scales[row];
        }
      }
    }
  }
}

}  // namespace

void roundWithFeedback(Matmul matmul, Workspace& workspace, const GptqArgs& args) {
  Workspace* const* solos = workspace.solos();
  float* const* scratch = workspace.threadScratch((paddedToSpans(args.factor.inputs) + kSpan) * kTaskRows);
  std::atomic<bool> outOfMemory{false};
  workspace.forEach((args.rows + kTaskRows - 1) / kTaskRows, [&](int64_t task, int thread) {
    try {
      roundTask(matmul, *solos[thread], args, task * kTaskRows, scratch[thread]);
    } catch (const std::bad_alloc&) {
      outOfMemory = true;
    }
  });
  if (outOfMemory) throw std::bad_alloc();
}

}  // namespace offramp

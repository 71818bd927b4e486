#pragma once

#include "parallel.h"

namespace offramp {
namespace {

void combine(Workspace& workspace, const CombineArgs& args) {
  parallelVectors(workspace, args.count, [args](int64_t index, int count) ALWAYS_INLINE {
    Floats sum = load(args.first + index, count) * args.firstScale;
    if (args.second) sum = multiplyAdd(load(args.second + index, count), splat(args.secondScale), sum);
    if (args.offset != 0) sum += args.offset;
    store(args.output + index, sum, count);
  });
}

double sumOfSquares(Workspace& workspace, const float* values, int64_t length) {
  const int64_t runs = divideUp(length, kTaskFloats);
  float* runSums = workspace.sharedScratch(runs);
  parallelRuns(workspace, length, kTaskFloats, [&](int64_t first, int64_t runLength) {
    Floats sums = {};
    forVectors(runLength, [&](int64_t index, int count) ALWAYS_INLINE {
      const Floats vector = streamLoad(values + first + index, count);
      sums = multiplyAdd(vector, vector, sums);
    });
    runSums[first / kTaskFloats] = sumLanes(sums);
  });
  double total = 0;
  for (int64_t run = 0; run < runs; run++) total += runSums[run];
  return total;
}

// Gradients that sum over rows take this many into one partial sum, and then add the partial sums up in order.
constexpr int64_t kRowsPerPartialSum = 64;

inline void addRow(float* sums, const float* row, int64_t width) {
  forVectors(width, [&](int64_t index, int count) ALWAYS_INLINE {
    store(sums + index, load(sums + index, count) + load(row + index, count), count);
  });
}

// Adds to `sums` [width] what body(row, partialSums) adds over all rows.
template <typename Body>
void sumOverRows(Workspace& workspace, int64_t rows, int64_t width, float* sums, const Body& body) {
  const int64_t runs = divideUp(rows, kRowsPerPartialSum), stride = roundUp(width, kLanes);
  float* partials = workspace.sharedScratch(runs * stride);
  parallelRuns(workspace, rows, kRowsPerPartialSum, [&](int64_t first, int64_t count) {
    const Body local = body;
    float* partial = partials + first / kRowsPerPartialSum * stride;
    std::memset(partial, 0, width * sizeof(float));
    for (int64_t row = first; row < first + count; row++) local(row, partial);
  });
  for (int64_t run = 0; sums && run < runs; run++) addRow(sums, partials + run * stride, width);
}

void addColumnSums(Workspace& workspace, const float* values, int64_t rows, int64_t width, float* sums) {
  sumOverRows(workspace, rows, width, sums,
              [=](int64_t row, float* partial) { addRow(partial, values + row * width, width); });
}

}  // namespace
}  // namespace offramp

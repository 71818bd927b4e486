#pragma once

#include "../kernel_table.h"
#include "simd.h"

namespace offramp {
namespace {

// Enough numbers to repay handing them to another thread.
constexpr int64_t kTaskFloats = 16384;

// Calls body(first, count) for runs of `runLength` items. The runs do not depend on the number of threads.
template <typename Body>
void parallelRuns(Workspace& workspace, int64_t items, int64_t runLength, const Body& body) {
  workspace.forEach(divideUp(items, runLength),
                    [&](int64_t task, int) { body(task * runLength, smaller(runLength, items - task * runLength)); });
}

template <typename Body>
void parallelRows(Workspace& workspace, int64_t rows, int64_t width, const Body& body) {
  parallelRuns(workspace, rows, divideUp(kTaskFloats, width), [&](int64_t first, int64_t count) {
    // A local copy, which stores cannot alias, lets the compiler keep what the body captured in registers.
    const Body local = body;
    for (int64_t row = first; row < first + count; row++) local(row);
  });
}

// Calls body(index, count) for every vector of a flat array.
template <typename Body>
void parallelVectors(Workspace& workspace, int64_t length, const Body& body) {
  parallelRuns(workspace, length, kTaskFloats, [&](int64_t first, int64_t runLength) {
    const Body local = body;
    forVectors(runLength, [&](int64_t index, int count) ALWAYS_INLINE { local(first + index, count); });
  });
}

}  // namespace
}  // namespace offramp

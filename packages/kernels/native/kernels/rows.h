#pragma once

#include "sums.h"

namespace offramp {
namespace {

void gatherRows(Workspace& workspace, const RowsArgs& args) {
  parallelRows(workspace, args.rows, args.width, [args](int64_t row) {
    std::memmove(args.values + row * args.width, args.table + args.ids[row] * args.width, args.width * sizeof(float));
  });
}

// Ids repeat, so threads share out the columns, and each adds its rows in order.
void scatterAddRows(Workspace& workspace, const RowsArgs& args) {
  parallelRuns(workspace, args.width, 128, [&](int64_t first, int64_t count) {
    for (int64_t row = 0; row < args.rows; row++) {
      addRow(args.table + args.ids[row] * args.width + first, args.values + row * args.width + first, count);
    }
  });
}

}  // namespace
}  // namespace offramp

#pragma once

#include "parallel.h"
#include "random.h"

namespace offramp {
namespace {

void dropout(Workspace& workspace, const DropoutArgs& args) {
  parallelRows(workspace, args.rows, args.width, [args](int64_t row) {
    const float groupScale = args.groupScales[row / (args.rows / args.groups)];
    forVectors(args.width, [&](int64_t column, int count) ALWAYS_INLINE {
      const int64_t index = row * args.width + column;
      const Floats factors = dropoutFactors(args.mask, row, column) * groupScale;
      store(args.output + index, load(args.input + index, count) * factors, count);
    });
  });
}

}  // namespace
}  // namespace offramp

#pragma once

#include "../kernel_table.h"
#include "simd.h"

// The generator of src/random.ts, a vector at a time.
namespace offramp {
namespace {

template <typename Word>
ALWAYS_INLINE inline Word mix(Word x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

// What dropout multiplies the columns from `column` on by: 0, or the scale of kept elements.
ALWAYS_INLINE inline Floats dropoutFactors(const DropoutMask& mask, int64_t row, int64_t column) {
  const Words columns = (Words)kLaneNumbers + (static_cast<uint32_t>(column) + mask.columnKey);
  const Words bits = mix(mix(columns) ^ mix(static_cast<uint32_t>(row) + mask.rowKey));
  return bits < mask.threshold ? Floats{} : splat(mask.keptScale);
}

}  // namespace
}  // namespace offramp

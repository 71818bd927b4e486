#pragma once

#include "simd.h"

// A matrix product's arithmetic leaves the memory system idle, so tiles fetch what comes next a cache line at a time.
namespace offramp {
namespace {

constexpr int64_t kLineFloats = 16;

// `count` runs of `length` numbers, `stride` apart.
struct Runs {
  const float* start;
  int64_t length, stride, count;
  int64_t position = 0;

  ALWAYS_INLINE void fetchLine() {
    if (count <= 0) return;
    __builtin_prefetch(start + position, 0, 2);
    position += kLineFloats;
    const bool ended = position >= length;
    position = ended ? 0 : position;
    start += ended ? stride : 0;
    count -= ended;
  }

  int64_t lines() const { return count * divideUp(length, kLineFloats); }

  // Groups `from` up to `to`, of `parts` near-equal groups of the runs.
  Runs part(int64_t from, int64_t to, int64_t parts) const {
    const int64_t first = count * from / parts;
    return {start + first * stride, length, stride, count * to / parts - first};
  }
};

struct Lookahead {
  Runs urgent, later;
  int64_t lines, products;  // steps times outputs, over which the fetches can be spread

  int64_t linesPerProducts(int64_t count) const { return divideUp(lines * count, products); }
  Runs& current() { return urgent.count > 0 ? urgent : later; }
};

}  // namespace
}  // namespace offramp

#pragma once

#include "../kernels/row_statistics.h"
#include "half.h"
#include "table.h"

namespace offramp {
namespace {

// One kv head of one sequence, as it lies in the cache's blocks.
template <typename Number>
struct CachedHead {
  CachedHead(const PagedAttentionArgs& args, const Segment& segment, int64_t kvHead)
      : size(cachedHeadSize(args.shape.headSize)),
        part(size * kCacheBlockTokens),
        blocks_(segment.blocks),
        blockStride_(2 * part * args.shape.kvHeads),
        first_(reinterpret_cast<Number*>(args.cache) + 2 * part * kvHead) {}

  Number* keys(int64_t block) const { return first_ + blocks_[block] * blockStride_; }
  Number* values(int64_t block) const { return keys(block) + part; }

  const int64_t size;
  const int64_t part;  // the numbers in a block's keys, and in its values

 private:
  const int32_t* blocks_;
  int64_t blockStride_;
  Number* first_;
};

// Norms and rotates a query or a key, in place.
inline void positionHead(const PagedAttentionArgs& args, int64_t row, const float* gain, float* head) {
  const int64_t size = args.shape.headSize, half = args.rotated / 2;
  if (gain) {
    const float factor = rowStatistics(head, size, false, args.epsilon).inverseDeviation;
    forVectors(size, [&](int64_t at, int count) ALWAYS_INLINE {
      store(head + at, load(head + at, count) * factor * load(gain + at, count), count);
    });
  }
  if (!args.angles) return;
  const float* angles = args.angles + row * args.rotated;
  forVectors(half, [&](int64_t at, int count) ALWAYS_INLINE {
    const Floats cosine = load(angles + at, count), sine = load(angles + half + at, count);
    const Floats first = load(head + at, count), second = load(head + half + at, count);
    store(head + at, multiplyAdd(first, cosine, -second * sine), count);
    store(head + half + at, multiplyAdd(second, cosine, first * sine), count);
  });
}

// Readies the segment's queries and keys for one kv head, and calls put(block, slot, key, value) for each that is kept.
template <typename Put>
ALWAYS_INLINE inline void forNewTokens(const PagedAttentionArgs& args, const Segment& segment, int64_t kvHead,
                                       Put put) {
  const auto [heads, kvHeads, headSize] = args.shape;
  const int64_t group = heads / kvHeads;
  for (int64_t index = 0; index < segment.rows; index++) {
    const int64_t row = segment.firstRow + index;
    float* queries = args.qkv + row * (heads + 2 * kvHeads) * headSize;
    float* key = queries + (heads + kvHead) * headSize;
    for (int64_t head = kvHead * group; head < (kvHead + 1) * group; head++) {
      positionHead(args, row, args.queryGain, queries + head * headSize);
    }
    positionHead(args, row, args.keyGain, key);
    const int64_t block = (segment.start + index) / kCacheBlockTokens,
                  slot = (segment.start + index) % kCacheBlockTokens;
    if (segment.blocks[block] >= 0) put(block, slot, key, key + kvHeads * headSize);
  }
}

// Readies the segment's queries for one kv head, and puts its keys and values in the cache.
template <typename Number>
void appendToCache(const PagedAttentionArgs& args, const Segment& segment, int64_t kvHead) {
  const CachedHead<Number> cached(args, segment, kvHead);
  forNewTokens(args, segment, kvHead, [&](int64_t block, int64_t slot, const float* key, const float* value) {
    Number *keys = cached.keys(block) + slot, *values = cached.values(block) + slot * cached.size;
    forVectors(args.shape.headSize, [&](int64_t at, int count) {
      Number narrowed[kLanes];
      storeCached(narrowed, load(key + at, count));
      for (int lane = 0; lane < count; lane++) keys[(at + lane) * kCacheBlockTokens] = narrowed[lane];
      storeCached(values + at, load(value + at, count));
    });
  });
}

}  // namespace
}  // namespace offramp

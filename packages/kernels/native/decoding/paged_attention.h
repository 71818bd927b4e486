#pragma once

#include "../kernels/exponential.h"
#include "byte_attention.h"
#include "cached_head.h"

// Attention over a cache of blocks. Queries that read the same kv head go through it together, each with its own sums.
namespace offramp {
namespace {

constexpr int kTileQueries = kLanes == 16 ? 6 : 3;
// A segment this short is one task for each kv head, which needs no pause between writing the cache and reading it.
constexpr int64_t kShortSegment = 8;

template <int64_t Bytes>
ALWAYS_INLINE inline void prefetchBytes(const void* start) {
  UNROLL for (int64_t at = 0; at < Bytes; at += 64) __builtin_prefetch(static_cast<const char*>(start) + at);
}

struct QueryTile {
  const float* queries[kTileQueries];
  float* outputs[kTileQueries];
  int64_t firsts[kTileQueries];     // each sees the slots from this one
  int64_t positions[kTileQueries];  // to just below this, and then its own
  int64_t slots[kTileQueries];
  int64_t earliest, latest;  // the slots that any of them sees lie between these
  float* weights;            // [queries, stride]
  int64_t stride;
};

template <typename Number, int Queries>
void scoreKeys(const CachedHead<Number>& cached, int64_t headSize, const QueryTile& tile) {
  const int64_t firstBlock = tile.earliest / kCacheBlockTokens, blocks = tile.latest / kCacheBlockTokens + 1;
  for (int64_t block = firstBlock; block < blocks; block++) {
    const Number* next = block + 1 < blocks ? cached.keys(block + 1) : cached.values(firstBlock);
    for (int64_t token = 0; token < kCacheBlockTokens; token += 2 * kLanes) {
      const Number* keys = cached.keys(block) + token;
      // Even and odd elements have separate sums, so that a lone query does not wait on each addition.
      Floats sums[Queries][2][2] = {};
      const auto add = [&](int64_t element, int parity) ALWAYS_INLINE {
        if (token == 0) prefetchBytes<kCacheBlockTokens * sizeof(Number)>(next + element * kCacheBlockTokens);
        const Floats low = loadCached(keys + element * kCacheBlockTokens);
        const Floats high = loadCached(keys + element * kCacheBlockTokens + kLanes);
        UNROLL for (int query = 0; query < Queries; query++) {
          const Floats factor = splat(tile.queries[query][element]);
          sums[query][parity][0] = multiplyAdd(factor, low, sums[query][parity][0]);
          sums[query][parity][1] = multiplyAdd(factor, high, sums[query][parity][1]);
        }
      };
      for (int64_t element = 0; element + 1 < headSize; element += 2) add(element, 0), add(element + 1, 1);
      if (headSize % 2) add(headSize - 1, 0);
      UNROLL for (int at = 0; at < 2 * Queries; at++) {
        float* scores = tile.weights + at / 2 * tile.stride + block * kCacheBlockTokens + token + at % 2 * kLanes;
        store(scores, sums[at / 2][0][at % 2] + sums[at / 2][1][at % 2]);
      }
    }
  }
}

// Turns `length` scores into weights, and gives the inverse of their sum.
inline float weigh(float* scores, int64_t length, float scale) {
  const float peak = rowPeak(scores, length);
  Floats totals = {};
  forVectors(length, [&](int64_t at, int count) ALWAYS_INLINE {
    const Floats weights = keepLanes(exponential((load(scores + at, count) - peak) * scale), count);
    store(scores + at, weights, count);
    totals += weights;
  });
  return 1 / sumLanes(totals);
}

// Elements `first` onwards of the outputs, `Vectors` wide.
template <typename Number, int Queries, int Vectors>
void mixValues(const CachedHead<Number>& cached, int64_t first, int64_t headSize, const QueryTile& tile,
               const float* factors) {
  // They all see the slots from `shared` to just below `length`.
  int64_t shared = tile.firsts[0], length = tile.positions[0], longest = length;
  UNROLL for (int query = 1; query < Queries; query++) {
    shared = larger(shared, tile.firsts[query]);
    length = smaller(length, tile.positions[query]), longest = larger(longest, tile.positions[query]);
  }
  const auto valuesAt = [&](int64_t slot) ALWAYS_INLINE {
    return cached.values(slot / kCacheBlockTokens) + slot % kCacheBlockTokens * cached.size + first;
  };
  Floats sums[Queries][Vectors] = {};
  const auto add = [&](const Number* values, int64_t token, bool seenByAll) ALWAYS_INLINE {
    Floats loaded[Vectors];
    UNROLL for (int at = 0; at < Vectors; at++) loaded[at] = loadCached(values + at * kLanes);
    UNROLL for (int query = 0; query < Queries; query++) {
      if (!seenByAll && (token < tile.firsts[query] || token >= tile.positions[query])) continue;
      const Floats weight = splat(tile.weights[query * tile.stride + token]);
      UNROLL for (int at = 0; at < Vectors; at++) sums[query][at] = multiplyAdd(weight, loaded[at], sums[query][at]);
    }
  };
  // A weight of zero would not do for the slots that only some see, because their values may be NaN.
  for (int64_t token = tile.earliest; token < shared; token++) add(valuesAt(token), token, false);
  for (int64_t token = shared; token < length;) {
    const int64_t block = token / kCacheBlockTokens, end = smaller(length, (block + 1) * kCacheBlockTokens);
    const Number* values = valuesAt(token);
    // After the last block come the next head's first keys.
    const Number* next =
        (end < length ? cached.values(block + 1) : cached.values(tile.earliest / kCacheBlockTokens) + cached.part) +
        first;
    for (; token < end; token++) {
      prefetchBytes<Vectors * kLanes * sizeof(Number)>(next);
      add(values, token, true);
      values += cached.size, next += cached.size;
    }
  }
  for (int64_t token = larger(shared, length); token < longest; token++) add(valuesAt(token), token, false);
  const int count = Vectors > 1 ? kLanes : static_cast<int>(smaller(kLanes, headSize - first));
  UNROLL for (int query = 0; query < Queries; query++) {
    const Number* own = valuesAt(tile.slots[query]);
    const Floats weight = splat(tile.weights[query * tile.stride + tile.positions[query]]);
    UNROLL for (int at = 0; at < Vectors; at++) {
      const Floats sum = multiplyAdd(weight, loadCached(own + at * kLanes), sums[query][at]);
      store(tile.outputs[query] + first + at * kLanes, sum * factors[query], count);
    }
  }
}

template <typename Number, int Queries = kTileQueries>
void attendTile(int queries, const CachedHead<Number>& cached, int64_t headSize, float scale, const QueryTile& tile) {
  if constexpr (Queries > 1) {
    if (queries < Queries) return attendTile<Number, Queries - 1>(queries, cached, headSize, scale, tile);
  }
  scoreKeys<Number, Queries>(cached, headSize, tile);
  float factors[Queries];
  for (int query = 0; query < Queries; query++) {
    float* scores = tile.weights + query * tile.stride;
    // Sums then run in the same order wherever the row's slot is.
    scores[tile.positions[query]] = scores[tile.slots[query]];
    factors[query] = weigh(scores + tile.firsts[query], tile.positions[query] + 1 - tile.firsts[query], scale);
  }
  int64_t first = 0;
  for (; first + 4 * kLanes <= headSize; first += 4 * kLanes)
    mixValues<Number, Queries, 4>(cached, first, headSize, tile, factors);
  for (; first < headSize; first += kLanes) mixValues<Number, Queries, 1>(cached, first, headSize, tile, factors);
}

template <typename Number>
void attendAs(Workspace& workspace, const PagedAttentionArgs& args) {
  const int64_t heads = args.shape.heads, kvHeads = args.shape.kvHeads, headSize = args.shape.headSize;
  const int64_t group = heads / kvHeads, pairs = args.segmentCount * kvHeads;
  const auto tilesOf = [&](const Segment& segment) { return divideUp(segment.rows * group, kTileQueries); };
  int64_t longest = 0, mostRows = 0, tiles = 0;
  for (const Segment* segment = args.segments; segment < args.segments + args.segmentCount; segment++) {
    longest = larger(longest, segment->start + segment->rows);
    mostRows = larger(mostRows, segment->rows);
    tiles += tilesOf(*segment) * kvHeads;
  }
  const int64_t stride = roundUp(longest, kCacheBlockTokens);
  float* const* scratch = workspace.threadScratch(kTileQueries * stride);

  const auto runTile = [&](const Segment& segment, int64_t kvHead, int64_t index, int thread) {
    QueryTile tile = {{}, {}, {}, {}, {}, longest, 0, scratch[thread], stride};
    const int queries = static_cast<int>(smaller(kTileQueries, segment.rows * group - index * kTileQueries));
    for (int at = 0; at < queries; at++) {
      const int64_t query = index * kTileQueries + at, row = segment.firstRow + query / group;
      const int64_t head = kvHead * group + query % group;
      tile.queries[at] = args.qkv + (row * (heads + 2 * kvHeads) + head) * headSize;
      tile.outputs[at] = args.output + (row * heads + head) * headSize;
      tile.positions[at] = segment.positions[query / group];
      tile.slots[at] = larger(segment.start + query / group, tile.positions[at]);
      tile.firsts[at] = windowStart(tile.positions[at], args.window);
      tile.earliest = smaller(tile.earliest, tile.firsts[at]);
      tile.latest = larger(tile.latest, tile.slots[at]);
    }
    attendTile(queries, CachedHead<Number>(args, segment, kvHead), headSize, args.scale, tile);
  };

  const bool together = mostRows <= kShortSegment && (pairs >= workspace.threads() || pairs == tiles);
  workspace.forEach(pairs, [&](int64_t pair, int thread) {
    const Segment& segment = args.segments[pair / kvHeads];
    appendToCache<Number>(args, segment, pair % kvHeads);
    for (int64_t index = 0; together && index < tilesOf(segment); index++)
      runTile(segment, pair % kvHeads, index, thread);
  });
  if (together) return;
  workspace.forEach(tiles, [&](int64_t task, int thread) {
    const Segment* segment = args.segments;
    for (; task >= tilesOf(*segment) * kvHeads; segment++) task -= tilesOf(*segment) * kvHeads;
    runTile(*segment, task / tilesOf(*segment), task % tilesOf(*segment), thread);
  });
}

void attend(Workspace& workspace, const PagedAttentionArgs& args) {
  if (args.cacheType == CacheType::kInt8) return attendBytes(workspace, args);
  (args.cacheType == CacheType::kFp16 ? attendAs<Half> : attendAs<float>)(workspace, args);
}

}  // namespace
}  // namespace offramp

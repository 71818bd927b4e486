#pragma once

#include "../kernels/exponential.h"
#include "byte_head.h"

// A few queries' attention over one span of the 8-bit cache. Spans start at multiples of their length, so what a query
// gets from one depends on nothing but the slots that it sees there.
namespace offramp {
namespace {

// Short enough to stay in a core's cache while several tiles read it, and for its integer sums to fit in 32 bits.
constexpr int64_t kSpanBlocks = 8, kSpanTokens = kSpanBlocks * kCacheBlockTokens;
// As many as leave the sums in registers.
constexpr int kSpanQueries = kRegisters == 32 ? 6 : 4;

// A softmax over some slots, and the values that it has mixed. Two of them fold into one.
struct Mixture {
  static constexpr int64_t floatsFor(int64_t size) { return size + 16; }

  float* sums;  // [size], rotated
  float& peak() const { return sums[-1]; }
  float& total() const { return sums[-2]; }  // of e^(score - peak)
};

inline Mixture mixtureAt(float* memory, int64_t index, int64_t size) {
  return {memory + (index + 1) * Mixture::floatsFor(size) - size};
}

inline void fold(Mixture into, Mixture part, int64_t size) {
  const float peak = into.peak() > part.peak() ? into.peak() : part.peak();
  const Floats factors = exponential((kLaneNumbers == 0 ? splat(into.peak()) : splat(part.peak())) - peak);
  for (int64_t at = 0; at < size; at += kLanes)
    store(into.sums + at, multiplyAdd(load(into.sums + at), splat(factors[0]), load(part.sums + at) * factors[1]));
  into.total() = into.total() * factors[0] + part.total() * factors[1];
  into.peak() = peak;
}

// Numbers as 16-bit factors for bytes.
struct Factors {
  int16_t* levels;
  float step;
  uint32_t offset;  // what the bytes' offset adds to a sum

  // `peak` becomes the level `largest`, which must leave a sum of `length` products within 32 bits.
  void set(const float* values, int64_t length, float peak, int64_t largest = kLargestFactor) {
    step = peak / largest;
    offset = roundToFactors(values, length, largest / peak, levels);
  }

  ALWAYS_INLINE Floats resultOf(WideSums sums) const {
    return __builtin_convertvector((Ints)(totalOf(sums) - offset), Floats) * step;
  }
};

struct SpanQuery {
  Factors rotated;   // its products with keys are scores
  int64_t from, to;  // the slots that it sees, apart from its own
  Mixture result;
};

// Into the second-level cache, since two spans would not fit in the first.
ALWAYS_INLINE inline void fetchLine(const void* line) { __builtin_prefetch(line, 0, 2); }

// Fetches the span that will be read next, in the order of its addresses, at the pace at which this one is multiplied.
class SpanFetcher {
 public:
  // `blocks` has the start of each. If it is null, nothing is fetched.
  SpanFetcher(const uint8_t* const* blocks, int64_t blockBytes) : blocks_(blocks), blockBytes_(blockBytes) {}

  // The next bytes to fetch, or else `otherwise`.
  template <int Bytes>
  ALWAYS_INLINE const uint8_t* take(const uint8_t* otherwise) {
    if (!blocks_) return otherwise;
    if (next_ == end_) {
      fetchLine(*blocks_), fetchLine(*blocks_ + 64);
      next_ = *blocks_ + kScaleBytes, end_ = *blocks_++ + blockBytes_;
    }
    return (next_ += Bytes) - Bytes;
  }

 private:
  const uint8_t* const* blocks_;
  int64_t blockBytes_;
  const uint8_t *next_ = nullptr, *end_ = nullptr;
};

// Adds the products of 32 factors of each query with eight rows of bytes that are two vectors wide.
template <int Queries>
ALWAYS_INLINE inline void addRows(WideSums (&sums)[Queries][2], const uint8_t* bytes, int64_t stride,
                                  const int16_t* factors, int64_t factorStride, SpanFetcher& fetcher) {
  constexpr int kRowBytes = 2 * sizeof(Words);
  const uint8_t* ahead = fetcher.take<8 * kRowBytes>(bytes);
  UNROLL for (int row = 0; row < 8; row++, bytes += stride) {
    UNROLL for (int at = roundUp(row * kRowBytes, 64); at < (row + 1) * kRowBytes; at += 64) fetchLine(ahead + at);
    Words low, high;
    std::memcpy(&low, bytes, sizeof low), std::memcpy(&high, bytes + sizeof low, sizeof high);
    UNROLL for (int query = 0; query < Queries; query++) {
      constexpr bool kApart = 4 * Queries + 8 <= kRegisters;
      addWideProducts<kApart>(sums[query][0], low, factors + query * factorStride + 4 * row);
      addWideProducts<kApart>(sums[query][1], high, factors + query * factorStride + 4 * row);
#if defined(__x86_64__)
      // GCC would otherwise load all the rows and factors first, and run out of registers.
      asm volatile("" : "+v"(sums[query][0].first), "+v"(sums[query][1].first)::"memory");
#endif
    }
  }
}

// Turns a query's scores for the `count` blocks from `first` into factors for their values, and starts its result.
inline void weighSpan(const ByteHead& cached, int64_t first, int64_t count, const SpanQuery& query, float* scores,
                      Factors& weights) {
  const int64_t start = first * kCacheBlockTokens, length = count * kCacheBlockTokens;
  const int64_t from = smaller(length, query.from - start), to = larger(0, query.to - start);
  const auto hide = [&](int64_t at) ALWAYS_INLINE {
    const Ints slots = kLaneNumbers + static_cast<int>(at);
    const Ints seen = (slots >= static_cast<int>(from)) & (slots < static_cast<int>(to));
    store(scores + at, seen ? load(scores + at) : splat(-INFINITY));
  };
  for (int64_t at = 0; at < from; at += kLanes) hide(at);
  for (int64_t at = to / kLanes * kLanes; at < length; at += kLanes) hide(at);
  Floats highest = splat(-INFINITY);
  for (int64_t at = 0; at < length; at += 2 * kLanes)
    highest = maximum(highest, maximum(load(scores + at), load(scores + at + kLanes)));
  const auto largest = [](Floats own, Floats other, int) ALWAYS_INLINE { return maximum(own, other); };
  const float peak = query.result.peak() = acrossLanes(highest, largest)[0];
  Floats totals = {}, peaks = splat(0x1p-100f);
  for (int64_t block = 0; block < count; block++) {
    const float* scales = cached.scales(first + block);
    UNROLL for (int token = 0; token < kCacheBlockTokens; token += kLanes) {
      float* own = scores + block * kCacheBlockTokens + token;
      const Floats weight = exponential(load(own) - peak);
      const Floats scaled = weight * (Floats)((Words)load(scales + token) & 0xffff0000);
      totals += weight, peaks = maximum(peaks, scaled);
      store(own, scaled);
    }
  }
  query.result.total() =
      acrossLanes(totals, [](Floats own, Floats other, int) ALWAYS_INLINE { return own + other; })[0];
  weights.set(scores, length, acrossLanes(peaks, largest)[0]);
}

// Sets each query's result, from the `count` blocks from `first`. Their levels lie end to end.
template <int Queries = kSpanQueries>
void attendSpan(int queryCount, const SpanQuery* queries, const ByteHead& cached, int64_t first, int64_t count,
                SpanFetcher fetcher) {
  if constexpr (Queries > 1) {
    if (queryCount < Queries) return attendSpan<Queries - 1>(queryCount, queries, cached, first, count, fetcher);
  }
  const int64_t size = cached.size;
  alignas(64) float scores[Queries][kSpanTokens];
  for (int64_t block = 0; block < count; block++) {
    const uint8_t* keys = cached.keys(first + block);
    const float* scales = cached.scales(first + block);
    for (int64_t token = 0; token < kCacheBlockTokens; token += 2 * kLanes) {
      WideSums sums[Queries][2] = {};
      for (int64_t element = 0; element < size; element += 32) {
        addRows(sums, keys + element * kCacheBlockTokens + 4 * token, 4 * kCacheBlockTokens,
                queries->rotated.levels + element, size, fetcher);
      }
      UNROLL for (int at = 0; at < 2 * Queries; at++) {
        const int64_t own = token + at % 2 * kLanes;
        const Floats products = queries[at / 2].rotated.resultOf(sums[at / 2][at % 2]);
        store(scores[at / 2] + block * kCacheBlockTokens + own, products * (Floats)((Words)load(scales + own) << 16));
      }
    }
  }
  alignas(64) int16_t levels[Queries][kSpanTokens];
  Factors weights[Queries];
  for (int query = 0; query < Queries; query++) {
    weights[query].levels = levels[query];
    weighSpan(cached, first, count, queries[query], scores[query], weights[query]);
  }
  for (int64_t element = 0; element < size; element += 2 * kLanes) {
    WideSums sums[Queries][2] = {};
    for (int64_t block = 0; block < count; block++) {
      addRows(sums, cached.values(first + block) + 4 * element, 4 * size, levels[0] + block * kCacheBlockTokens,
              kSpanTokens, fetcher);
    }
    UNROLL for (int at = 0; at < 2 * Queries; at++) {
      store(queries[at / 2].result.sums + element + at % 2 * kLanes, weights[at / 2].resultOf(sums[at / 2][at % 2]));
    }
  }
}

}  // namespace
}  // namespace offramp

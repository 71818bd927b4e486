#pragma once

#include "byte_span.h"

// Attention over the 8-bit cache. A query starts from its own token, unrounded, and folds in each span in turn. It does
// the same sums whether one thread works the spans out or several do.
namespace offramp {
namespace {

// So many queries of one kv head share each read of a span from memory.
constexpr int64_t kBundleQueries = 24;
// Where bundles are too few to keep the threads equally busy, each is split into pieces of so many spans.
constexpr int64_t kPieceSpans = 4;
// The most that the pieces' results may take while they wait to be joined.
constexpr int64_t kMostPartFloats = 8 << 20;

inline int64_t groupOf(const PagedAttentionArgs& args) { return args.shape.heads / args.shape.kvHeads; }

// Consecutive queries that read one kv head of one segment: `queries` of them, or all that are left from `first` on.
class Bundle {
 public:
  static int64_t countOf(const PagedAttentionArgs& args, const Segment& segment, int64_t queries) {
    return divideUp(segment.rows * groupOf(args), queries);
  }

  // A mixture for each query so far, another for each in a span, and room for their levels and for one head.
  static constexpr int64_t scratchFloats(int64_t size) {
    return (2 * kBundleQueries + 1) * Mixture::floatsFor(size) + kBundleQueries * size / 2;
  }

  Bundle(const PagedAttentionArgs& args, const Segment& segment, int64_t kvHead, int64_t first, int64_t queries,
         float* scratch)
      : args_(args),
        cached_(args, segment, kvHead),
        count_(smaller(queries, segment.rows * groupOf(args) - first)),
        scratch_(scratch) {
    const auto [heads, kvHeads, headSize] = args.shape;
    const int64_t group = groupOf(args), width = (heads + 2 * kvHeads) * headSize;
    const float* qkv = args.qkv + segment.firstRow * width;
    int64_t row = first / group, member = first % group;
    for (int64_t at = 0; at < count_; at++) {
      const int64_t position = segment.positions[row], head = kvHead * group + member;
      queries_[at].from = windowStart(position, args.window), queries_[at].to = position;
      ends_[at].query = qkv + row * width + head * headSize;
      ends_[at].ownKey = qkv + larger(row, position - segment.start) * width + (heads + kvHead) * headSize;
      ends_[at].output = args.output + ((segment.firstRow + row) * heads + head) * headSize;
      if (++member == group) row++, member = 0;
    }
    seen_ = blocksSeen(0, count_, {0, INT64_MAX});
  }

  // Gives the whole result.
  void attend() {
    start();
    const auto inScratch = [&](int64_t at, int64_t) { return mixture(kBundleQueries + at); };
    forSpans(0, INT64_MAX, inScratch, [&](int64_t at) { fold(mixture(at), queries_[at].result, cached_.size); });
    finish();
  }

  // Leaves each query's mixture for each span of a piece in `parts`, which is [spans, stride].
  void attendPiece(int64_t piece, float* parts, int64_t stride) {
    const auto inParts = [&](int64_t at, int64_t span) { return mixtureAt(parts, span * stride + at, cached_.size); };
    forSpans(piece * kPieceSpans, (piece + 1) * kPieceSpans, inParts, [](int64_t) {});
  }

  // Gives the whole result, once all the pieces are done.
  void joinPieces(float* parts, int64_t stride) {
    start();
    for (int64_t span = seen_.first / kSpanBlocks; span * kSpanBlocks < seen_.end; span++) {
      for (int64_t at = 0; at < count_; at++)
        if (sees(at, span)) fold(mixture(at), mixtureAt(parts, span * stride + at, cached_.size), cached_.size);
    }
    finish();
  }

 private:
  struct Blocks {
    int64_t first, end;
  };

  // What a query reads and writes outside the cache.
  struct Ends {
    const float* query;
    const float* ownKey;  // of the token that it sees last, which is a row of its segment
    float* output;
    float ownScore;
  };

  Mixture mixture(int64_t index) const { return mixtureAt(scratch_, index, cached_.size); }

  bool sees(int64_t at, int64_t span) const {
    return larger(queries_[at].from, span * kSpanTokens) < smaller(queries_[at].to, (span + 1) * kSpanTokens);
  }

  // Those of `within` from the first to the last that any of `count` queries sees.
  Blocks blocksSeen(int64_t first, int64_t count, Blocks within) const {
    int64_t from = INT32_MAX, to = 0;
    for (const SpanQuery* query = queries_ + first; query < queries_ + first + count; query++)
      from = smaller(from, query->from), to = larger(to, query->to);
    return {larger(within.first, from / kCacheBlockTokens), smaller(within.end, divideUp(to, kCacheBlockTokens))};
  }

  void start() {
    for (int64_t at = 0; at < count_; at++) {
      ends_[at].ownScore = dot(ends_[at].query, ends_[at].ownKey, args_.shape.headSize) * args_.scale;
      mixture(at).peak() = ends_[at].ownScore, mixture(at).total() = 1;
      std::memset(mixture(at).sums, 0, cached_.size * sizeof(float));
    }
  }

  void roundQueries() {
    const int64_t size = cached_.size, largest = smaller(kLargestFactor, INT32_MAX / 127 / size);
    float* rotated = mixture(2 * kBundleQueries).sums;
    for (int64_t at = 0; at < count_; at++) {
      Factors& factors = queries_[at].rotated;
      factors.levels = reinterpret_cast<int16_t*>(rotated + size) + at * size;
      rotateHead(ends_[at].query, args_.shape.headSize, size, rotated);
      factors.set(rotated, size, peakMagnitude(rotated, size), largest);
      factors.step *= args_.scale / rotationWidth(size);
    }
  }

  // Puts each query's mixture for a span at place(query, span), and then calls use(query) if it sees any of that span.
  template <typename Place, typename Use>
  void forSpans(int64_t firstSpan, int64_t endSpan, Place place, Use use) {
    firstSpan = larger(firstSpan, seen_.first / kSpanBlocks);
    endSpan = smaller(endSpan, divideUp(seen_.end, kSpanBlocks));
    if (firstSpan >= endSpan) return;
    roundQueries();
    const int64_t tileSize = divideUp(count_, divideUp(count_, kSpanQueries));
    for (int64_t span = firstSpan; span < endSpan; span++) {
      const Blocks whole = {span * kSpanBlocks, (span + 1) * kSpanBlocks};
      // After the last span, this thread is likely to go on to the next kv head, which lies right after this one.
      const bool isLast = whole.end >= seen_.end;
      const uint8_t* following[kSpanBlocks];
      for (int64_t at = 0; at < kSpanBlocks; at++) {
        const int64_t block = smaller((isLast ? seen_.first : whole.end) + at, seen_.end - 1);
        following[at] = cached_.start(block) + (isLast ? cached_.bytes : 0);
      }
      for (int64_t first = 0; first < count_; first += tileSize) {
        const int64_t count = smaller(tileSize, count_ - first);
        const Blocks seen = blocksSeen(first, count, whole);
        if (seen.first >= seen.end) continue;
        for (int64_t at = first; at < first + count; at++) queries_[at].result = place(at, span);
        attendSpan(static_cast<int>(count), queries_ + first, cached_, seen.first, seen.end - seen.first,
                   SpanFetcher(first == 0 ? following : nullptr, cached_.bytes));
        for (int64_t at = first; at < first + count; at++)
          if (sees(at, span)) use(at);
      }
    }
  }

  void finish() {
    const int64_t headSize = args_.shape.headSize;
    for (int64_t at = 0; at < count_; at++) {
      const Mixture mixed = mixture(at);
      rotateHead(mixed.sums, cached_.size, cached_.size, mixed.sums);
      const Floats ownWeight = exponential(splat(ends_[at].ownScore - mixed.peak())) / mixed.total();
      const float factor = 1 / (mixed.total() * rotationWidth(cached_.size));
      const float* ownValue = ends_[at].ownKey + args_.shape.kvHeads * headSize;
      forVectors(headSize, [&](int64_t index, int lanes) ALWAYS_INLINE {
        const Floats others = load(mixed.sums + index) * factor;
        store(ends_[at].output + index, multiplyAdd(load(ownValue + index, lanes), ownWeight, others), lanes);
      });
    }
  }

  const PagedAttentionArgs& args_;
  const ByteHead cached_;
  const int64_t count_;
  float* const scratch_;
  SpanQuery queries_[kBundleQueries];
  Ends ends_[kBundleQueries];
  Blocks seen_;
};

inline void attendBytes(Workspace& workspace, const PagedAttentionArgs& args) {
  const int64_t kvHeads = args.shape.kvHeads, size = byteHeadSize(args.shape.headSize);
  const int64_t pairs = args.segmentCount * kvHeads;
  int64_t longest = 0, mostRows = 0;
  for (const Segment* segment = args.segments; segment < args.segments + args.segmentCount; segment++) {
    longest = larger(longest, segment->start + segment->rows);
    mostRows = larger(mostRows, segment->rows);
  }
  const int64_t mostQueries = mostRows * groupOf(args), threads = workspace.threads();
  const int64_t spans = divideUp(longest, kSpanTokens), pieces = divideUp(spans, kPieceSpans);
  // A few rows of a few kv heads would leave some threads waiting for the rest, so each tile is then a bundle.
  const bool isUneven = pairs < 4 * threads && pairs % threads != 0 && mostQueries <= kBundleQueries;
  const bool byTiles = isUneven && longest > kCacheBlockTokens && pieces == 1;
  const int64_t queries = byTiles ? divideUp(mostQueries, divideUp(mostQueries, kSpanQueries)) : kBundleQueries;
  int64_t bundles = 0;
  for (const Segment* segment = args.segments; segment < args.segments + args.segmentCount; segment++)
    bundles += Bundle::countOf(args, *segment, queries) * kvHeads;
  float* const* scratch = workspace.threadScratch(Bundle::scratchFloats(size));
  const auto bundleAt = [&](int64_t index, int thread) {
    const Segment* segment = args.segments;
    for (; index >= Bundle::countOf(args, *segment, queries) * kvHeads; segment++)
      index -= Bundle::countOf(args, *segment, queries) * kvHeads;
    const int64_t count = Bundle::countOf(args, *segment, queries);
    return Bundle(args, *segment, index / count, index % count * queries, queries, scratch[thread]);
  };

  const int64_t stride = smaller(queries, mostQueries);
  const int64_t bundleFloats = spans * stride * Mixture::floatsFor(size);
  const bool splits = pieces > 1 && threads > 1 && bundles < 8 * threads && bundles * bundleFloats <= kMostPartFloats;
  // A kv head with one bundle needs no pause between writing the cache and reading it.
  const bool together = !splits && bundles == pairs;
  workspace.forEach(pairs, [&](int64_t pair, int thread) {
    const Segment& segment = args.segments[pair / kvHeads];
    appendBytes(args, segment, pair % kvHeads, scratch[thread]);
    if (together) Bundle(args, segment, pair % kvHeads, 0, queries, scratch[thread]).attend();
  });
  if (together) return;
  if (!splits) return workspace.forEach(bundles, [&](int64_t index, int thread) { bundleAt(index, thread).attend(); });

  float* parts = workspace.sharedScratch(bundles * bundleFloats);
  workspace.forEach(bundles * pieces, [&](int64_t task, int thread) {
    bundleAt(task / pieces, thread).attendPiece(task % pieces, parts + task / pieces * bundleFloats, stride);
  });
  workspace.forEach(bundles, [&](int64_t index, int thread) {
    bundleAt(index, thread).joinPieces(parts + index * bundleFloats, stride);
  });
}

}  // namespace
}  // namespace offramp

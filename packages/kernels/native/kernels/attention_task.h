#pragma once

#include "pack.h"
#include "parallel.h"

// How attention is shared out. A task takes one key and value head of one sequence, with the query heads that read it,
// so no two tasks write the same gradient. It holds the scores of one strip of queries at a time.
namespace offramp {
namespace {

constexpr int64_t kStripQueries = 8 * kTileRows;

struct Strip {
  int64_t queries;
  int64_t position;      // of the first query, which sees position + 1 keys
  int64_t qkvOffset;     // of the first query
  int64_t outputOffset;  // of its output
  int64_t firstRow;      // of the log-sum-exps and the dropout mask
  bool isFirstHead;      // of those that share the task's keys

  const int32_t* visible;  // each query's prefix and its own range of keys, unless attention is causal
  int64_t reach;           // the end of the keys that any query sees
  int64_t begin = 0;       // starts a panel, and no query sees a key before it, but for those of the prefixes
  int64_t prefixBegin = 0, prefixEnd = 0;  // whole panels before `begin`, which hold those

  // Narrows the keys to the panels in which some query sees one.
  void skipUnseen(int64_t keys) {
    begin = prefixBegin = keys;
    reach = 0;
    for (const int32_t* ranges = visible; ranges < visible + 4 * queries; ranges += 4) {
      begin = smaller(begin, ranges[2] / kTileColumns * kTileColumns);
      reach = larger(reach, ranges[3]);
      if (ranges[0] == ranges[1]) continue;
      prefixBegin = smaller(prefixBegin, ranges[0] / kTileColumns * kTileColumns);
      prefixEnd = larger(prefixEnd, roundUp(ranges[1], kTileColumns));
    }
    if (prefixBegin < prefixEnd && prefixEnd < begin) return;
    begin = smaller(begin, prefixBegin);
    prefixBegin = prefixEnd = 0;
  }

  int64_t endOf(int64_t query) const { return visible ? visible[4 * query + 3] : position + query + 1; }

  // The keys that some query in the tile of `query` sees.
  int64_t keysOfTile(int64_t query) const {
    return visible ? reach : position + smaller(queries, roundUp(query + 1, kTileRows));
  }

  // Gives the keys before a query's own range, but for its prefix, a score whose exponential is zero.
  void hideEarlier(float* scores, int64_t query) const {
    if (!visible) return;
    const auto hide = [&](int64_t first, int64_t end) {
      for (int64_t key = larger(first, prefixBegin); key < smaller(end, prefixEnd); key++) scores[key] = -1e30f;
      for (int64_t key = larger(first, begin); key < end; key++) scores[key] = -1e30f;
    };
    hide(0, visible[4 * query]);
    hide(visible[4 * query + 1], visible[4 * query + 2]);
  }
};

// The right side of a product, as pack.h lays it out.
struct Panels {
  float* data;
  int64_t lineWords;
};

// A matrix that is used where it lies.
struct Rows {
  float* data;
  int64_t stride;
};

class AttentionTask {
 public:
  // Calls body(task) for every task, with scratch for `pieces` calls of take().
  template <typename Body>
  static void forEach(Workspace& workspace, const AttentionArgs& args, int64_t pieces, const Body& body) {
    float* const* scratch = workspace.threadScratch(pieces * pieceWords(args));
    workspace.forEach(args.sequences * args.shape.kvHeads, [&](int64_t index, int thread) {
      AttentionTask task(args, index, scratch[thread]);
      body(task);
    });
  }

  DropoutMask mask() const { return args_.maskOf(sequence_); }

  // Room for a strip's scores, or for a head's rows in either orientation.
  float* take() { return (scratch_ += pieceWords(args_)) - pieceWords(args_); }
  Rows takeStrip() { return {take(), roundUp(keys, kLineFloats) | kLineFloats}; }

  // A head's rows as the right side of a product that sums over them, or over their elements if transposed.
  Panels pack(float* target, const float* source, int64_t stride, int64_t rows, bool transposed) const {
    const Operand operand = {source, stride, transposed, transposed ? rows : headSize, transposed ? headSize : rows};
    const Panels panels = {target, roundUp(operand.depth, kLanes)};
    packWidePanels<Format::kFp32>(operand, panels.data, kTileColumns * panels.lineWords);
    return panels;
  }

  template <typename Body>
  void forStrips(const Body& body) const {
    const int64_t group = args_.shape.heads / args_.shape.kvHeads;
    for (int64_t head = kvHead_ * group; head < (kvHead_ + 1) * group; head++) {
      for (int64_t first = 0; first < args_.length; first += kStripQueries) {
        const int64_t token = sequence_ * args_.length + first;
        const int64_t queries = smaller(kStripQueries, args_.length - first);
        const int32_t* visible = args_.visible ? args_.visible + 4 * token : nullptr;
        Strip strip{queries,
                    first,
                    token * qkvStride + head * headSize,
                    token * outputStride + head * headSize,
                    (sequence_ * args_.shape.heads + head) * args_.length + first,
                    head == kvHead_ * group,
                    visible,
                    first + queries};
        if (visible) strip.skipUnseen(keys);
        body(strip);
      }
    }
  }

  // The three products that attention is made of. Each skips the tiles that the mask would zero.

  // scores [queries, keys] = factor * rows · right, for `rows` [queries, headSize].
  void multiplyToScores(const Strip& strip, const float* rows, int64_t stride, Panels right, Rows scores,
                        float factor) const {
    for (int64_t query = 0; query < strip.queries; query += kTileRows) {
      const auto multiply = [&](int64_t begin, int64_t end) ALWAYS_INLINE {
        multiplyPanel(strip.queries - query, end - begin, headSize, rows + query * stride, stride, 1,
                      {right.data + begin * right.lineWords, right.lineWords},
                      {scores.data + query * scores.stride + begin, scores.stride}, factor, false);
      };
      multiply(strip.begin, roundUp(strip.keysOfTile(query), kLanes));
      if (strip.prefixEnd) multiply(strip.prefixBegin, strip.prefixEnd);
    }
  }

  // target [queries, headSize] = factor * scores · right.
  void multiplyToQueries(const Strip& strip, Rows scores, Panels right, Rows target, float factor) const {
    for (int64_t query = 0; query < strip.queries; query += kTileRows) {
      const auto multiply = [&](int64_t begin, int64_t end, bool accumulate) ALWAYS_INLINE {
        multiplyPanel(strip.queries - query, headSize, end - begin, scores.data + query * scores.stride + begin,
                      scores.stride, 1, {right.data + begin * kTileColumns, right.lineWords},
                      {target.data + query * target.stride, target.stride}, factor, accumulate);
      };
      multiply(strip.begin, strip.keysOfTile(query), false);
      if (strip.prefixEnd) multiply(strip.prefixBegin, strip.prefixEnd, true);
    }
  }

  // target [keys, headSize] += factor * scoresᵀ · right, starting from zero. Strips must start at whole tiles.
  void multiplyToKeys(const Strip& strip, Rows scores, Panels right, Rows target, float factor) const {
    if (strip.visible && strip.isFirstHead && strip.position == 0) {
      for (int64_t key = 0; key < keys; key++)
        std::memset(target.data + key * target.stride, 0, headSize * sizeof(float));
    }
    for (int64_t key = strip.prefixBegin; key < strip.prefixEnd; key += kTileRows) {
      multiplyPanel(strip.prefixEnd - key, headSize, strip.queries, scores.data + key, 1, scores.stride, right,
                    {target.data + key * target.stride, target.stride}, factor, true);
    }
    for (int64_t key = strip.begin; key < strip.reach; key += kTileRows) {
      const int64_t query = strip.visible ? 0 : larger(0, key - strip.position);
      multiplyPanel(strip.reach - key, headSize, strip.queries - query, scores.data + query * scores.stride + key, 1,
                    scores.stride, {right.data + query * kTileColumns, right.lineWords},
                    {target.data + key * target.stride, target.stride}, factor,
                    strip.visible || key < strip.position || !strip.isFirstHead);
    }
  }

  // A head's rows are short and far apart, so the hardware does not fetch them in time. These fetch, a token at a time,
  // what the next head will want: from an array of packed rows, and from one shaped like the output.
  ALWAYS_INLINE void fetchNextPacked(const float* packed, const Strip& strip, int64_t query) const {
    const int64_t next = nextHeadOffset(strip, qkvStride) + query * qkvStride;
    fetchHead(packed + strip.qkvOffset + next);
    if (!strip.isFirstHead) return;
    const int64_t kvHeads = args_.shape.kvHeads, row = strip.qkvOffset / qkvStride + query;
    const int64_t nextRow = kvHead_ + 1 < kvHeads ? row : row + args_.length;
    const float* key = packed + nextRow * qkvStride + outputStride + (kvHead_ + 1) % kvHeads * headSize;
    fetchHead(key);
    fetchHead(key + kvHeads * headSize);
  }

  ALWAYS_INLINE void fetchNextOutput(const float* output, const Strip& strip, int64_t query) const {
    fetchHead(output + strip.outputOffset + nextHeadOffset(strip, outputStride) + query * outputStride);
  }

  const int64_t headSize, keys, qkvStride, outputStride;
  const float scale;
  const float *const keyData, *const valueData;

 private:
  AttentionTask(const AttentionArgs& args, int64_t task, float* scratch)
      : headSize(args.shape.headSize),
        keys(args.length),
        qkvStride((args.shape.heads + 2 * args.shape.kvHeads) * headSize),
        outputStride(args.shape.heads * headSize),
        scale(args.scale),
        keyData(args.qkv + task / args.shape.kvHeads * keys * qkvStride + outputStride +
                task % args.shape.kvHeads * headSize),
        valueData(keyData + args.shape.kvHeads * headSize),
        args_(args),
        sequence_(task / args.shape.kvHeads),
        kvHead_(task % args.shape.kvHeads),
        scratch_(scratch) {}

  static int64_t pieceWords(const AttentionArgs& args) {
    return (roundUp(args.length, 64) + kLineFloats) * roundUp(args.shape.headSize, 64);
  }

  ALWAYS_INLINE int64_t nextHeadOffset(const Strip& strip, int64_t stride) const {
    const bool isLastHead = strip.outputOffset % outputStride + headSize == outputStride;
    return isLastHead ? args_.length * stride + headSize - outputStride : headSize;
  }

  ALWAYS_INLINE void fetchHead(const float* head) const {
    for (int64_t index = 0; index < headSize; index += kLineFloats) __builtin_prefetch(head + index, 0, 2);
  }

  // Up to kTileRows rows of a product.
  static void multiplyPanel(int64_t rows, int64_t columns, int64_t depth, const float* left, int64_t rowStride,
                            int64_t stepStride, Panels right, Rows target, float factor, bool accumulate) {
    const float* addend = accumulate ? target.data : nullptr;
    const Tile corner = {depth,
                         left,
                         rowStride,
                         stepStride,
                         right.data,
                         kTileColumns,
                         {target.data, target.stride, factor, addend, 1, nullptr}};
    multiplyAlongRows<Multiply::kFloats>(corner, rows, columns, kTileColumns * right.lineWords);
  }

  const AttentionArgs& args_;
  const int64_t sequence_, kvHead_;
  float* scratch_;
};

}  // namespace
}  // namespace offramp

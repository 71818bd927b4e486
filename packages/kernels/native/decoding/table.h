#pragma once

#include "../kernel_table.h"

// What the binding hands to the decoding kernels, after checking it. In all of them, a row's result depends neither
// on the other rows in the call nor on the number of threads.
namespace offramp {

constexpr int64_t kCacheBlockTokens = 32;

// A head's keys and its values each take this many numbers for a token.
constexpr int64_t cachedHeadSize(int64_t headSize) { return (headSize + 15) / 16 * 16; }
// The same, in an 8-bit cache.
constexpr int64_t byteHeadSize(int64_t headSize) { return (headSize + 31) / 32 * 32; }

enum class CacheType { kFp32, kFp16, kInt8, kCount };

// The size of one kv head of one block.
constexpr int64_t cachedHeadWords(CacheType type, int64_t headSize) {
  if (type == CacheType::kInt8) return kCacheBlockTokens * (1 + byteHeadSize(headSize) / 2);
  return kCacheBlockTokens * cachedHeadSize(headSize) * (type == CacheType::kFp16 ? 1 : 2);
}

// Rows of one sequence that take consecutive slots of its cache, from `start` on.
struct Segment {
  int64_t firstRow, rows, start;
  const int32_t* positions;  // a row sees the slots below its position, and then the later of that and its own
  const int32_t* blocks;     // the cache block of each kCacheBlockTokens slots; -1 below every row's window
};

// The first slot that a row sees.
constexpr int64_t windowStart(int64_t position, int64_t window) {
  return position < window ? 0 : position - window + 1;
}

struct PagedAttentionArgs {
  HeadShape shape;
  const Segment* segments;
  int64_t segmentCount;
  float* qkv;  // its queries and keys are normed and rotated in place
  int64_t rotated;
  const float* angles;               // optional, [rows, rotated]
  const float *queryGain, *keyGain;  // optional, [headSize]
  float epsilon;
  float scale;
  int64_t window;  // a row sees no slot this far below its position
  // For each block and kv head: keys as [cachedHeadSize, tokens], and then values as [tokens, cachedHeadSize].
  // byte_head.h has the layout of int8.
  float* cache;
  CacheType cacheType;
  float* output;
};

// The tokens whose logits are at least `floor`, at a temperature.
struct Candidates {
  const float* logits;
  int64_t count;
  double temperature;
  float floor;
};

struct DecodingKernels {
  void (*attend)(Workspace&, const PagedAttentionArgs&);
  double (*logSumExp)(const Candidates&);
  int64_t (*draw)(const Candidates&, const int32_t* ids, uint32_t rowKey, uint32_t columnKey);
};

// decoding/table.cc, compiled once for each instruction set.
extern const DecodingKernels kBaselineDecoding, kAvx2Decoding, kAvx2VnniDecoding, kAvx512VnniDecoding, kNeonDotDecoding;

}  // namespace offramp

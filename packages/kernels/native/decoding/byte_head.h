#pragma once

#include "cached_head.h"
#include "wide_dot.h"

// The 8-bit cache. A token's key and its value are each rotated, and then rounded to bytes with one scale.
//
// One kv head of one block is these, with `size` numbers in a head:
//   scales  [tokens] words: the key's as bf16 in the low half, and the value's in the high one
//   keys    [size / 4, tokens, 4] bytes, so a lane belongs to one token
//   values  [tokens / 4, size, 4] bytes, so a lane belongs to one element
// Each four bytes are in the order of `byteOfFactor`.
namespace offramp {
namespace {

constexpr int64_t kScaleBytes = 4 * kCacheBlockTokens;

struct ByteHead {
  ByteHead(const PagedAttentionArgs& args, const Segment& segment, int64_t kvHead)
      : size(byteHeadSize(args.shape.headSize)),
        bytes(4 * cachedHeadWords(CacheType::kInt8, args.shape.headSize)),
        blocks_(segment.blocks),
        blockStride_(bytes * args.shape.kvHeads),
        first_(reinterpret_cast<uint8_t*>(args.cache) + bytes * kvHead) {}

  uint8_t* start(int64_t block) const { return first_ + blocks_[block] * blockStride_; }
  float* scales(int64_t block) const { return reinterpret_cast<float*>(start(block)); }
  uint8_t* keys(int64_t block) const { return start(block) + kScaleBytes; }
  uint8_t* values(int64_t block) const { return keys(block) + size * kCacheBlockTokens; }

  const int64_t size;
  const int64_t bytes;  // of a block

 private:
  const int32_t* blocks_;
  int64_t blockStride_;
  uint8_t* first_;
};

// How many numbers of a head are mixed together: the largest power of two that divides its size.
constexpr int64_t rotationWidth(int64_t size) { return size & -size; }

// The Walsh-Hadamard transform of a head, padded with zeros to `size`. Keys have channels that are always large, and
// this spreads them. It is not normalised: twice over, it multiplies by `rotationWidth`.
inline void rotateHead(const float* head, int64_t headSize, int64_t size, float* target) {
  for (int64_t at = 0; at < size; at += kLanes) {
    const Floats vector = at < headSize ? load(head + at, static_cast<int>(smaller(kLanes, headSize - at))) : Floats{};
    store(target + at, acrossLanes(vector, [](Floats own, Floats other, int bit) ALWAYS_INLINE {
            return multiplyAdd(own, (kLaneNumbers & bit) == 0 ? splat(1) : splat(-1), other);
          }));
  }
  for (int64_t distance = kLanes; distance < rotationWidth(size); distance *= 2) {
    for (int64_t first = 0; first < size; first += 2 * distance) {
      for (float* at = target + first; at < target + first + distance; at += kLanes) {
        const Floats one = load(at), other = load(at + distance);
        store(at, one + other), store(at + distance, one - other);
      }
    }
  }
}

// Not finite if any of the numbers is not. It is at least 2^-100, so that it can be divided by.
inline float peakMagnitude(const float* values, int64_t length) {
  // As integers, magnitudes keep their order, and NaN comes last.
  const auto largest = [](Floats one, Floats other, int = 0)
                           ALWAYS_INLINE { return (Floats)((Ints)one > (Ints)other ? (Ints)one : (Ints)other); };
  Floats peaks = splat(0x1p-100f);
  for (int64_t at = 0; at < length; at += kLanes)
    peaks = largest(peaks, (Floats)((Words)load(values + at) & 0x7fffffff));
  return acrossLanes(peaks, largest)[0];
}

// Rounds a head to bytes, and calls put(element, bytes) for each vector of them. Gives their scale, a bf16 number.
template <typename Put>
ALWAYS_INLINE inline float roundHead(const float* head, int64_t headSize, int64_t size, float* scratch, Put put) {
  rotateHead(head, headSize, size, scratch);
  const float exact = peakMagnitude(scratch, size) * (1.0f / 127);
  // Rounded up, so that no level passes 127.
  const float scale = exact < 0x1p120f ? bitsAs<float>((bitsAs<uint32_t>(exact) + 0xffff) & 0xffff0000) : NAN;
  for (int64_t at = 0; at < size; at += kLanes)
    put(at, ((Words)toInts(load(scratch + at) * (1 / scale)) + kByteOffset) & 0xff);
  return scale;
}

// As `appendToCache`. `scratch` has room for a head.
inline void appendBytes(const PagedAttentionArgs& args, const Segment& segment, int64_t kvHead, float* scratch) {
  const ByteHead cached(args, segment, kvHead);
  const int64_t headSize = args.shape.headSize, size = cached.size;
  forNewTokens(args, segment, kvHead, [&](int64_t block, int64_t slot, const float* key, const float* value) {
    uint8_t* keys = cached.keys(block) + 4 * slot;
    float* values = reinterpret_cast<float*>(cached.values(block)) + slot / 4 * size;
    float keyScale = roundHead(key, headSize, size, scratch, [&](int64_t first, Words bytes) ALWAYS_INLINE {
      UNROLL for (int lane = 0; lane < kLanes; lane++)
          keys[(first + lane / 4 * 4) * kCacheBlockTokens + byteOfFactor(lane)] = static_cast<uint8_t>(bytes[lane]);
    });
    float valueScale = roundHead(value, headSize, size, scratch, [&](int64_t first, Words bytes) ALWAYS_INLINE {
      const int shift = 8 * byteOfFactor(slot);
      store(values + first, (Floats)(((Words)load(values + first) & ~(0xffu << shift)) | bytes << shift));
    });
    // A NaN shows through the key alone, so that a weight of zero hides a token from the rows that do not see it.
    if (valueScale != valueScale) keyScale = NAN, valueScale = 0;
    const uint32_t both = bitsAs<uint32_t>(keyScale) >> 16 | bitsAs<uint32_t>(valueScale);
    std::memcpy(cached.scales(block) + slot, &both, sizeof both);
  });
}

}  // namespace
}  // namespace offramp

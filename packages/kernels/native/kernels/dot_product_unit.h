#pragma once

#include "squares.h"

namespace offramp {
namespace {

// How bf16_attention.h multiplies in vector registers: a band of the left panel's rows at a time.
struct DotProductUnit {
  struct Claim {};
  static constexpr int kBandRows = 8;

  static void multiplyPanels(const float* left, const float* right, int64_t depth, float* sums, int64_t stride,
                             bool accumulate = false) {
    for (int band = 0; band < kSquarePanel;
         band += kBandRows, left += kBandRows * kSquare, sums += kBandRows * stride) {
      Floats held[kBandRows][2];
      UNROLL for (int row = 0; row < kBandRows; row++) {
        UNROLL for (int half = 0; half < 2; half++) {
          held[row][half] = accumulate ? load(sums + row * stride + half * kSquare) : Floats{};
        }
      }
      for (int64_t round = 0; round < depth / 2 * kSquarePanel; round += kRoundWords) {
        _Pragma("GCC unroll 4") for (int step = 0; step < kSquare; step++) {
          const float* words = right + round + step * kSquare;
          const Floats rights[] = {load(words), load(words + kSquareWords)};
          UNROLL for (int row = 0; row < kBandRows; row++) {
            const Floats lefts = splat(left[round + row * kSquare + step]);
            UNROLL for (int half = 0; half < 2; half++) {
              held[row][half] = offramp::accumulate<Multiply::kBf16Pairs>(held[row][half], lefts, rights[half]);
            }
          }
        }
      }
      UNROLL for (int row = 0; row < kBandRows; row++) {
        UNROLL for (int half = 0; half < 2; half++) store(sums + row * stride + half * kSquare, held[row][half]);
      }
    }
  }
};

}  // namespace
}  // namespace offramp

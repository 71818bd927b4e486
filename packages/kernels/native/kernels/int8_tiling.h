#pragma once

#include "int8_pack.h"

namespace offramp {
namespace {

// Adds the products of the four bytes in each lane.
ALWAYS_INLINE inline Words addByteProducts(Words sums, Words left, Words right) {
#if defined(__AVX512VNNI__)
  return (Words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)right, (__m512i)left);
#elif defined(__AVXVNNI__)
  return (Words)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)right, (__m256i)left);
#elif defined(OFFRAMP_SUMS_IN_SHORTS)
  // Compilers would otherwise regroup a loop's additions, or copy each sum, and run out of registers.
  asm("vpaddw %1, %0, %0" : "+x"(sums) : "x"(_mm256_maddubs_epi16((__m256i)right, (__m256i)left)));
  return sums;
#else
  return (Words)vdotq_s32((int32x4_t)sums, (int8x16_t)right, (int8x16_t)left);
#endif
}

ALWAYS_INLINE inline Floats valueOfSums(Words sums) {
#if defined(OFFRAMP_SUMS_IN_SHORTS)
  sums = (Words)addPairProducts(Ints{}, sums, Words{} + 0x10001);
#endif
  return __builtin_convertvector((Ints)sums, Floats);
}

// How matmul.h multiplies bytes in vector registers.
struct Int8Tiling : Int8Packing {
  static constexpr int64_t kPanelRows = kTileRows, kBandRows = 8 * kTileRows;
  static constexpr int64_t kTaskRows = 16 * kTileRows, kTriangleTaskRows = kBandRows;
  static constexpr int64_t kRightBlockWords = (kLanes == 16 ? 32 : 16) * 1024;

  static void multiply(const PackedBlock& block, Lookahead& lookahead) {
    for (int64_t row = 0; row < block.rows; row += kTileRows) {
      for (int64_t column = 0; column < block.columns; column += kTileColumns) {
        Floats totals[kTileRows][kTileVectors];
        const Target target = block.target.at(row, column);
        fetchTile<kTileRows, kTileVectors>(target.output, target.stride);
        if (target.addend && target.addend != target.output)
          fetchTile<kTileRows, kTileVectors>(target.addend, target.stride);
        sumGroups(block.left + row * block.lineWords, block.right + column * block.lineWords, paddedSteps(block.steps),
                  block.lineWords, totals, lookahead.current());
        writeTotals(totals, target, block.rows - row, block.columns - column);
      }
    }
  }

 private:
  // The sums of a group fill the registers, so the totals stay in memory.
  __attribute__((noinline)) static void sumGroups(const float* left, const float* right, int64_t steps,
                                                  int64_t lineWords, Floats (&totals)[kTileRows][kTileVectors],
                                                  Runs& upcoming) {
    const float *leftFactors = left + steps, *rightFactors = right + steps * kTileColumns;
    Runs ahead = upcoming;
    UNROLL for (auto& row : totals) { UNROLL for (Floats& total : row) total = Floats{}; }
    for (; steps > 0; steps -= kGroupSteps, leftFactors += 2, rightFactors += 2 * kTileColumns) {
      Words sums[kTileRows][kTileVectors];
      UNROLL for (int row = 0; row < kTileRows; row++) {
        UNROLL for (Words& sum : sums[row]) sum = (Words)splatWord(leftFactors + row * lineWords + 1);
      }
      for (const float* end = left + smaller(steps, kGroupSteps); left < end;) {
        ahead.fetchLine();
        UNROLL for (int repeat = 0; repeat < kStepsPerFetch; repeat++, left++, right += kTileColumns) {
          Words rights[kTileVectors];
          UNROLL for (int vector = 0; vector < kTileVectors; vector++) rights[vector] =
              (Words)load(right + vector * kLanes);
          UNROLL for (int row = 0; row < kTileRows; row++) {
            const Words lefts = (Words)splatWord(left + row * lineWords);
            UNROLL for (int vector = 0; vector < kTileVectors; vector++) sums[row][vector] =
                addByteProducts(sums[row][vector], lefts, rights[vector]);
          }
        }
      }
      UNROLL for (int row = 0; row < kTileRows; row++) {
        UNROLL for (int vector = 0; vector < kTileVectors; vector++) {
          const Floats scales = load(rightFactors + vector * kLanes) * leftFactors[row * lineWords];
          totals[row][vector] = multiplyAdd(valueOfSums(sums[row][vector]), scales, totals[row][vector]);
        }
      }
    }
    upcoming = ahead;
  }
};

}  // namespace
}  // namespace offramp

#pragma once

#include "panel_product.h"

// The products of panel_product.h for the rotated grids, where AVX2 adds in 16 bits. integer_dot.h says why it does.
// Those for `Zen2` give the same bits, and are faster on Zen 1 and Zen 2, which have one multiplier and issue only four
// vector operations a cycle, loads included. They would be slower on Zen 3 and Skylake.
namespace offramp {
namespace {

#if defined(OFFRAMP_ADDS_IN_SHORTS)
constexpr int kBlockSteps = 2 * kUnitSteps;

// Keeps the compiler from rewriting what made this vector, or moving it past what makes the next.
ALWAYS_INLINE inline Words inOrder(Words vector) {
  asm volatile("" : "+x"(vector));
  return vector;
}

ALWAYS_INLINE inline Words addShorts(Words one, Words other) {
  return inOrder((Words)_mm256_add_epi16((__m256i)one, (__m256i)other));
}

// The sum of each lane's two shorts, times `factor`.
ALWAYS_INLINE inline Words widened(Words shorts, int16_t factor = 1) {
  return inOrder((Words)_mm256_madd_epi16((__m256i)shorts, _mm256_set1_epi16(factor)));
}

// Multiplies a block of each row by the bytes that read(step, half) gives, and calls add(step, 2 * row + half, shorts)
// with each product, `Lag` products later. Compilers would add it at once. The addition would then wait in the core's
// queue, which on Zen 1 is so short that the multiplier runs out of work. Each waiting product takes a register.
template <int Rows, int Lag, typename Read, typename Add>
ALWAYS_INLINE inline void multiplyBlock(const RotatedInputs* inputs, Read read, Add add) {
  constexpr int kSums = 2 * Rows, kProducts = kBlockSteps * kSums;
  Words waiting[Lag], bytes[2] = {inOrder(read(0, 0))};
  const auto settle = [&](int index) ALWAYS_INLINE { add(index / kSums, index % kSums, waiting[index % Lag]); };
  UNROLL for (int step = 0; step < kBlockSteps; step++) {
    bytes[1] = inOrder(read(step, 1));
    UNROLL for (int at = 0; at < kSums; at++) {
      const int index = step * kSums + at;
      const __m256i quad = (__m256i)splatWord(inputs[at / 2].values + 4 * step);
      const Words products = inOrder((Words)_mm256_maddubs_epi16((__m256i)bytes[at % 2], quad));
      if (at == kSums - 2 && step + 1 < kBlockSteps) bytes[0] = inOrder(read(step + 1, 0));
      if (index >= Lag) settle(index - Lag);
      waiting[index % Lag] = products;
    }
  }
  UNROLL for (int index = kProducts - Lag; index < kProducts; index++) settle(index);
}

// Adds a block's sums, [rows, 2 halves], to `totals`.
template <int Sums>
ALWAYS_INLINE inline void addScaled(const Words (&sums)[Sums], const float* span, const RotatedInputs* inputs,
                                    Floats* totals) {
  const Floats scales = load(span);
  UNROLL for (int at = 0; at < Sums; at++) {
    const Floats scale = (at % 2 ? widenBf16<1>(scales) : widenBf16<0>(scales)) * inputs[at / 2].scale;
    totals[at] = multiplyAdd(__builtin_convertvector((Ints)sums[at], Floats), scale, totals[at]);
  }
}

// As `bytesAt` for one half, in fewer instructions: a mask or an exclusive or can take its word from memory, and a
// shift cannot. With `MasksFirst` a high nibble saves one more, for the price of a register.
template <MatrixType Type, bool MasksFirst>
ALWAYS_INLINE inline Words foldedBytesAt(const float* codes, int step) {
  constexpr int kBits = formatOf(Type).bits;
  constexpr uint32_t kMask = ((1u << kBits) - 1) * kEachByte;
  const auto wordOf = [&](CodePart part) ALWAYS_INLINE { return (Words)load(codes + part.word * kWordStride); };
  // A step's parts come in falling order of their shifts, so each shift serves all the words before it.
  CodePart last = partOf<kBits>(step, 0);
  Words read = wordOf(last);
  UNROLL for (int at = 1; at < 3; at++) {
    const CodePart part = partOf<kBits>(step, at);
    if (part.supplies != 0) read = read >> (last.shift - part.shift) ^ wordOf(part), last = part;
  }
  read = kBits == 4 && MasksFirst ? inOrder(read & kMask << last.shift) >> last.shift : read >> last.shift & kMask;
  if constexpr (formatOf(Type).spacing == Format::kEven) return read;
  return lookUpBytes<Type>(read, std::make_integer_sequence<int, sizeof(Bytes)>());
}

// For levels of at most six bits, whose inputs are such that a block's sums fit in 16. They may wrap around on the way.
// `Type` is int8 if the codes have been unpacked.
template <MatrixType Type, int Rows, bool Zen2 = false>
void narrowProduct(const float* weights, int64_t width, const void* tile, Prefetcher ahead, Floats* result) {
  constexpr int kSpanWords = spanWords(formatOf(Type)), kUnitWords = unitWords(formatOf(Type));
  // As long as the registers allow. Some go on int4's table and masks, or on the words that later steps need.
  constexpr int kLags[2][4] = {{4, 4, 3, 2}, {6, 6, 4, 3}}, kLag = kLags[Zen2 && Type != MatrixType::kInt4][Rows - 1];
  // One row is bound by memory, which smaller bursts suit.
  constexpr int kBursts = Rows == 1 ? 4 : 2, kBurstSteps = kBlockSteps / kBursts;
  const RotatedInputs* inputs = static_cast<const RotatedInputs*>(tile);
  Floats own[2];
  Floats* totals = Rows == 1 ? own : result;
  UNROLL for (int at = 0; at < 2 * Rows; at++) totals[at] = Floats{};
  for (; width > 0; width -= kBlock, inputs += Rows, weights += kSpanWords) {
    Words sums[2 * Rows];
    UNROLL for (int at = 0; at < 2 * Rows; at++) sums[at] = (Words)splatWord(&inputs[at / 2].correction);
    const auto read = [&](int step, int half) ALWAYS_INLINE {
      if (half == 1) ahead.keepUp<kSpanWords * sizeof(float) / kBursts, kBurstSteps, true>(step % kBurstSteps);
      // Hiding the address keeps the compiler from holding words in registers for later steps.
      if (Zen2) asm volatile("" : "+r"(weights));
      const float* codes = weights + kLanes + step / kUnitSteps * kUnitWords;
      if (Zen2) return foldedBytesAt<Type, (Rows < 4)>(codes + half * kLanes, step % kUnitSteps);
      return bytesAt<Type>(codes, step % kUnitSteps, half);
    };
    multiplyBlock<Rows, kLag>(inputs, read,
                              [&](int, int at, Words shorts) ALWAYS_INLINE { sums[at] = addShorts(sums[at], shorts); });
    UNROLL for (Words& sum : sums) sum = widened(sum);
    addScaled(sums, weights, inputs, totals);
  }
  result[0] = totals[0], result[1] = totals[1];
}

// A block of int8, for one or two rows. Its products are added twice in 16 bits: whole, which wraps around, and by
// their high bytes, which tells how often.
template <int Rows>
ALWAYS_INLINE inline void addByShifts(const float* weights, const RotatedInputs* inputs, Prefetcher* ahead,
                                      Floats* totals) {
  Words sums[2 * Rows] = {}, highs[2 * Rows] = {};
  const auto read = [&](int step, int half) ALWAYS_INLINE {
    if (ahead && half == 1) ahead->keepUp<spanWords(formatOf(MatrixType::kInt8)) * sizeof(float), kBlockSteps>(step);
    return bytesAt<MatrixType::kInt8>(weights + kLanes, step, half);
  };
  multiplyBlock<Rows, 3>(inputs, read, [&](int step, int at, Words shorts) ALWAYS_INLINE {
    const Words high = inOrder((Words)_mm256_srai_epi16((__m256i)shorts, 8));
    sums[at] = step == 0 ? shorts : addShorts(sums[at], shorts);
    highs[at] = step == 0 ? high : addShorts(highs[at], high);
  });
  UNROLL for (int at = 0; at < 2 * Rows; at++) {
    const Words lows = (Words)_mm256_sub_epi16((__m256i)sums[at], _mm256_slli_epi16((__m256i)highs[at], 8));
    sums[at] = widened(lows) + widened(highs[at], 256) + inputs[at / 2].correction;
  }
  addScaled(sums, weights, inputs, totals);
}

// int8's `rotatedProduct`, with half the multiplications and a third more instructions.
template <int Rows>
void shiftingProduct(const float* weights, int64_t width, const void* tile, Prefetcher ahead, Floats* result) {
  const RotatedInputs* inputs = static_cast<const RotatedInputs*>(tile);
  UNROLL for (int at = 0; at < 2 * Rows; at++) result[at] = Floats{};
  for (; width > 0; width -= kBlock, inputs += Rows, weights += spanWords(formatOf(MatrixType::kInt8))) {
    addByShifts<2>(weights, inputs, &ahead, result);
    asm volatile("" : "+r"(weights));
    if constexpr (Rows > 2) addByShifts<Rows - 2>(weights, inputs + 2, nullptr, result + 4);
  }
}
#endif

}  // namespace
}  // namespace offramp

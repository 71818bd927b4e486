#pragma once

#include "integer_dot.h"
#include "levels.h"

// How the codes of 32 consecutive weights, a unit, lie in as many words as a code has bits. A step is four of them, one
// in each byte of a word.
namespace offramp {
namespace {

constexpr int kUnit = 32, kUnitSteps = kUnit / 4;

// A step's codes are the exclusive or of up to three shifted words, masked once. Each word supplies some of the bits.
// The rest of what it shifts in belongs to earlier steps, and is cancelled when the codes are stored, so five or six
// bits take half the operations to read that planes of bits would.
struct CodePart {
  int word, shift;
  uint32_t supplies;  // 0 if there is no such part
};

// clang-format off
constexpr CodePart kThreeBits[kUnitSteps][3] = {
    {{0, 0, 7}}, {{0, 3, 7}}, {{1, 0, 7}}, {{1, 3, 7}}, {{2, 0, 7}}, {{2, 3, 7}},
    {{0, 6, 3}, {2, 4, 4}}, {{1, 6, 3}, {2, 5, 4}}};
constexpr CodePart kFiveBits[kUnitSteps][3] = {
    {{0, 0, 31}}, {{1, 0, 31}}, {{0, 5, 7}, {1, 2, 24}},
    {{2, 0, 31}}, {{3, 0, 31}}, {{2, 5, 7}, {3, 2, 24}},
    {{4, 0, 31}}, {{4, 5, 7}, {1, 4, 8}, {3, 3, 16}}};
constexpr CodePart kSixBits[kUnitSteps][3] = {
    {{0, 0, 63}}, {{1, 0, 63}}, {{2, 0, 63}}, {{0, 6, 3}, {1, 4, 12}, {2, 2, 48}},
    {{3, 0, 63}}, {{4, 0, 63}}, {{5, 0, 63}}, {{3, 6, 3}, {4, 4, 12}, {5, 2, 48}}};
// clang-format on

template <int Bits>
ALWAYS_INLINE inline CodePart partOf(int step, int part) {
  if (8 % Bits != 0) return (Bits == 3 ? kThreeBits : Bits == 5 ? kFiveBits : kSixBits)[step][part];
  return {step * Bits / 8, step * Bits % 8, part == 0 ? (1u << Bits) - 1 : 0};
}

constexpr uint32_t kEachByte = 0x01010101;

// In a panel, an output's words are this far apart.
constexpr int kWordStride = 2 * kLanes;

// `Word` is one word, or a vector of them.
template <int Bits, typename Word, int Stride = kWordStride>
ALWAYS_INLINE inline Word codesAt(const void* unit, int step) {
  Word codes = {};
  UNROLL for (int at = 0; at < (8 % Bits == 0 ? 1 : 3); at++) {
    const CodePart part = partOf<Bits>(step, at);
    Word word;
    std::memcpy(&word, static_cast<const uint32_t*>(unit) + part.word * Stride, sizeof word);
    if (part.supplies != 0) codes ^= word >> part.shift;
  }
  return codes & ((1u << Bits) - 1) * kEachByte;
}

template <int Bits>
void storeUnit(const uint32_t* steps, float* unit) {
  uint32_t words[Bits] = {};
  UNROLL for (int step = 0; step < kUnitSteps; step++) {
    const uint32_t wrong = codesAt<Bits, uint32_t, 1>(words, step) ^ steps[step];
    UNROLL for (int at = 0; at < 3; at++) {
      const CodePart part = partOf<Bits>(step, at);
      words[part.word] ^= (wrong & part.supplies * kEachByte) << part.shift;
    }
  }
  UNROLL for (int at = 0; at < Bits; at++) std::memcpy(unit + at * kWordStride, words + at, sizeof *words);
}

template <int Bits>
void loadUnit(const float* unit, uint32_t* steps) {
  UNROLL for (int step = 0; step < kUnitSteps; step++) steps[step] = codesAt<Bits, uint32_t>(unit, step);
}

// What is added to a level to give the byte that is multiplied.
constexpr int biasOf(const Format& format) {
  if (levelBits(format) < 8) return -levelOf(format, 0);
  return format.kind != Format::kRotated && kAddsInShorts ? 0 : kWeightOffset;
}

typedef uint8_t Bytes __attribute__((vector_size(4 * kLanes)));

// The bytes for codes of four bits.
template <MatrixType Type, int... Byte>
ALWAYS_INLINE inline Words lookUpBytes(Words codes, std::integer_sequence<int, Byte...>) {
  constexpr Format kFormat = formatOf(Type);
  constexpr Bytes kTable = {static_cast<uint8_t>(levelOf(kFormat, Byte % 16) + biasOf(kFormat))...};
#if defined(__AVX512F__)
  return (Words)_mm512_shuffle_epi8((__m512i)kTable, (__m512i)codes);
#elif defined(__AVX2__)
  return (Words)_mm256_shuffle_epi8((__m256i)kTable, (__m256i)codes);
#elif defined(__aarch64__)
  return (Words)vqtbl1q_u8((uint8x16_t)kTable, (uint8x16_t)codes);
#else
  // With no shuffle, the table is a sum of ramps: one from each code at which its slope changes.
  Bytes bytes = Bytes{} + kTable[0];
  UNROLL for (uint8_t code = 0, slope = 0; code < 15; code++) {
    const uint8_t bend = kTable[code + 1] - kTable[code] - slope;
    bytes += (((Bytes)codes > code ? (Bytes)codes : Bytes{} + code) - code) * bend;
    slope += bend;
  }
  return (Words)bytes;
#endif
}

// The bytes that one half of a panel multiplies in a step of the unit at `codes`.
template <MatrixType Type>
ALWAYS_INLINE inline Words bytesAt(const float* codes, int step, int half) {
  const Words read = codesAt<formatOf(Type).bits, Words>(codes + half * kLanes, step);
  if constexpr (formatOf(Type).spacing == Format::kEven) {
    return read;
  } else {
    return lookUpBytes<Type>(read, std::make_integer_sequence<int, sizeof(Bytes)>());
  }
}

}  // namespace
}  // namespace offramp

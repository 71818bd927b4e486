#pragma once

#include "../kernels/parallel.h"
#include "panels.h"
#include "scale_search.h"

// Moves rows into and out of a packed matrix.
namespace offramp {
namespace {

// The part of `rows` from span number `span` on.
inline RoundedRows fromSpan(const Format& format, RoundedRows rows, int64_t span) {
  const int64_t group = span * (format.span / format.group);
  return {rows.codes + span * format.span, rows.scales + span, rows.offsets ? rows.offsets + span : nullptr,
          rows.factors ? rows.factors + group : nullptr, rows.offsetFactors ? rows.offsetFactors + group : nullptr};
}

// One output's part of a span.
struct Lane {
  MatrixType type;
  float* span;
  int lane, half;

  const Format& format() const { return formatOf(type); }
  bool isInPairs() const { return kAddsInShorts && type == MatrixType::kInt8; }

  float& fp32(int input) const { return span[(2 * input + half) * kLanes + lane]; }

  // The 16-bit numbers are a float type's weights, or a grid's scale and offset.
  bool hasBf16() const { return type == MatrixType::kBf16 || format().kind == Format::kRotated; }
  char* shortAt(int vector) const {
    return reinterpret_cast<char*>(span + vector * kLanes) + 2 * (hasBf16() ? 2 * lane + half : half * kLanes + lane);
  }
  void setShort(int vector, float value) const {
    const uint16_t bits = hasBf16() ? toBf16(value) : toFp16(value);
    std::memcpy(shortAt(vector), &bits, sizeof bits);
  }
  float getShort(int vector) const {
    uint16_t bits;
    std::memcpy(&bits, shortAt(vector), sizeof bits);
    return hasBf16() ? fromBf16(bits) : widenFp16(span + vector * kLanes, half)[lane];
  }
  bool setExactly(int vector, float value) const {
    setShort(vector, value);
    return value != value || getShort(vector) == value;
  }

  // The byte with a group's factor, which any offset's factor follows, or shares if they are nibbles.
  int8_t* factorsOf(int group) const {
    const int inUnit = kUnit / format().group, place = factorPlace(format(), group / inUnit, half, group % inUnit);
    return reinterpret_cast<int8_t*>(span + (scaleVectors(format()) + place / 32) * kLanes + lane) + place % 32 / 8;
  }

  float* unit(int index) const {
    return span + (headVectors(format()) + half) * kLanes + index * unitWords(format()) + lane;
  }
  // Codes of eight bits are stored as the bytes that are multiplied.
  uint32_t flippedBits() const { return format().bits == 8 && biasOf(format()) == 0 ? 0x80 * kEachByte : 0; }

  void setCodes(const uint8_t* codes) const {
    static constexpr void (*kByBits[])(const uint32_t*, float*) = {
        nullptr, nullptr, storeUnit<2>, storeUnit<3>, storeUnit<4>, storeUnit<5>, storeUnit<6>, nullptr, storeUnit<8>};
    uint16_t pairs[kUnit];
    if (isInPairs()) {
      // The order of Block::rotate<true>, with its halves interleaved.
      for (int at = 0; at < kUnit; at++) pairs[at] = (-codes[kUnit + at] & 0xff) | codes[at] << 8;
      codes = reinterpret_cast<const uint8_t*>(pairs);
    }
    const uint32_t flipped = flippedBits();
    for (int index = 0; index < format().span / kUnit; index++) {
      uint32_t steps[kUnitSteps];
      std::memcpy(steps, codes + index * kUnit, sizeof steps);
      for (uint32_t& step : steps) step = arranged(step) ^ flipped;
      kByBits[format().bits](steps, unit(index));
    }
  }

  void getCodes(uint8_t* codes) const {
    static constexpr void (*kByBits[])(const float*, uint32_t*) = {
        nullptr, nullptr, loadUnit<2>, loadUnit<3>, loadUnit<4>, loadUnit<5>, loadUnit<6>, nullptr, loadUnit<8>};
    uint8_t paired[kBlock];
    for (int index = 0; index < format().span / kUnit; index++) {
      uint32_t steps[kUnitSteps];
      kByBits[format().bits](unit(index), steps);
      for (uint32_t& step : steps) step = arranged(step) ^ flippedBits();
      std::memcpy((isInPairs() ? paired : codes) + index * kUnit, steps, sizeof steps);
    }
    for (int at = 0; isInPairs() && at < kUnit; at++)
      codes[kUnit + at] = -paired[2 * at], codes[at] = paired[2 * at + 1];
  }

  // Takes the first span of `rows`, and tells whether the grid holds all its numbers.
  bool setRounded(const RoundedRows& rows) const {
    const Format own = format();
    bool exact = setExactly(0, *rows.scales) && (!rows.offsets || setExactly(1, *rows.offsets));
    for (int group = 0; rows.factors && group < own.span / own.group; group++) {
      int8_t* target = factorsOf(group);
      if (own.factorBits == 4) {
        exact &= ((rows.factors[group] | rows.offsetFactors[group]) & ~15) == 0;
        *target = static_cast<int8_t>(rows.factors[group] + 16 * rows.offsetFactors[group]);
      } else {
        target[0] = rows.factors[group];
        if (rows.offsetFactors) target[1] = rows.offsetFactors[group];
      }
    }
    constexpr uint64_t kOnes = 0x0101010101010101;
    uint64_t seen = 0, zeros = 0;
    for (int at = 0; at < own.span; at += 8) {
      uint64_t codes;
      std::memcpy(&codes, rows.codes + at, sizeof codes);
      seen |= codes;
      // Only a zero byte borrows.
      zeros |= (codes - kOnes) & ~codes & 0x80 * kOnes;
    }
    setCodes(rows.codes);
    return exact && (seen & ~(((1 << own.bits) - 1) * kOnes)) == 0 && (type != MatrixType::kInt8 || zeros == 0);
  }

  // Writes a span of weights.
  void restore(float* values) const {
    const Format own = format();
    if (own.kind == Format::kFloats) {
      for (int at = 0; at < kBlock; at++) values[at] = type == MatrixType::kFp32 ? fp32(at) : getShort(at);
      return;
    }
    uint8_t codes[kLongestSpan];
    getCodes(codes);
    const bool hasOffsets = own.kind == Format::kOffsets;
    for (int first = 0; first < own.span; first += own.group) {
      float step = getShort(0), offset = hasOffsets ? getShort(1) : 0;
      if (own.factorBits) {
        const int8_t* factors = factorsOf(first / own.group);
        step *= own.factorBits == 4 ? factors[0] & 15 : factors[0];
        if (hasOffsets) offset *= own.factorBits == 4 ? factors[0] >> 4 & 15 : factors[1];
      }
      for (int at = first; at < first + own.group; at++) values[at] = step * levelOf(own, codes[at]) - offset;
    }
    if (own.kind != Format::kRotated) return;
    Block block;
    std::memcpy(&block, values, sizeof block);
    block.rotate();
    std::memcpy(values, &block, sizeof block);
  }

  static constexpr int kLongestSpan = 256;
};

int64_t packedWords(const PackedMatrix& matrix) {
  const Panels panels(matrix);
  int64_t words;
  return __builtin_mul_overflow(panels.count, panels.words, &words) ? INT64_MAX : words;
}

// Calls body(row, span, lane) for each span of some rows, which it counts from `firstRow`.
template <typename Body>
void forLanes(Workspace& workspace, const PackedMatrix& matrix, int64_t firstRow, int64_t rows, const Body& body) {
  const Panels panels(matrix);
  const int64_t column = firstRow % panels.width, words = spanWords(formatOf(matrix.type));
  const bool wraps = column + rows > panels.width;
  const int64_t first = wraps ? 0 : column / panels.step,
                end = wraps ? panels.count : divideUp(column + rows, panels.step);
  // Rows share cache lines, so each panel has one writer.
  workspace.forEach(end - first, [&](int64_t task, int) {
    const int64_t panel = first + task;
    for (int half = 0; half < 2; half++) {
      for (int lane = 0; lane < panels.lanes(panel, half); lane++) {
        const int64_t row = panels.firstOutput(panel, half) + lane - firstRow;
        for (int64_t span = 0; row >= 0 && row < rows && span < panels.spans; span++) {
          body(row, span, Lane{matrix.type, matrix.words + panel * panels.words + span * words, lane, half});
        }
      }
    }
  });
}

// Block number `index` of a row, divided by any `inputScales`.
inline Block blockOf(const float* row, int64_t inputs, int64_t index, const float* inputScales) {
  Block block = {};
  forBlockVectors(index * kBlock, inputs, [&](int64_t part, int64_t at, int count) {
    Floats& vector = block.vectors[part] = load(row + at, count);
    if (inputScales) vector /= keepLanes(load(inputScales + at, count), count, 1);
  });
  return block;
}

inline float rotateAndRound(MatrixType type, Block block, uint8_t* codes) {
  block.rotate();
  return BlockRounder::of(type).round(block, codes);
}

void packRows(Workspace& workspace, const PackedMatrix& matrix, int64_t firstRow, int64_t rows, const float* values) {
  forLanes(workspace, matrix, firstRow, rows, [&](int64_t row, int64_t span, const Lane lane) {
    const Block block = blockOf(values + row * matrix.inputs, matrix.inputs, span, matrix.inputScales);
    if (lane.format().kind == Format::kRotated) {
      uint8_t codes[kBlock];
      lane.setShort(0, rotateAndRound(lane.type, block, codes));
      return lane.setCodes(codes);
    }
    const float* weights = reinterpret_cast<const float*>(&block);
    if (lane.type == MatrixType::kFp32) {
      for (int at = 0; at < kBlock; at++) lane.fp32(at) = weights[at];
    } else {
      for (int at = 0; at < kBlock; at++) lane.setShort(at, weights[at]);
    }
  });
}

bool packRounded(Workspace& workspace, const PackedMatrix& matrix, int64_t firstRow, int64_t rows,
                 const RoundedRows& rounded) {
  const int64_t spans = Panels(matrix).spans;
  bool exact = true;
  forLanes(workspace, matrix, firstRow, rows, [&](int64_t row, int64_t span, const Lane lane) {
    if (!lane.setRounded(fromSpan(lane.format(), rounded, row * spans + span))) {
      __atomic_store_n(&exact, false, __ATOMIC_RELAXED);
    }
  });
  return exact;
}

void roundRows(Workspace& workspace, MatrixType type, int64_t rows, int64_t inputs, const float* values,
               const RoundedRows& rounded) {
  const int64_t spans = divideUp(inputs, kBlock);
  parallelRows(workspace, rows, inputs, [&](int64_t row) {
    for (int64_t span = 0, at = row * spans; span < spans; span++, at++) {
      const Block block = blockOf(values + row * inputs, inputs, span, nullptr);
      rounded.scales[at] = rotateAndRound(type, block, rounded.codes + at * kBlock);
    }
  });
}

// The matrix is not gated.
void lookUp(Workspace& workspace, const PackedMatrix& matrix, const int32_t* ids, int64_t rows, float* output) {
  const Panels panels(matrix);
  const Format& format = formatOf(matrix.type);
  parallelRows(workspace, rows, 16 * matrix.inputs, [&](int64_t row) {
    const int id = ids[row];
    Lane lane = {matrix.type, matrix.words + id / panels.step * panels.words, id % kLanes, id / kLanes % 2};
    for (int64_t first = 0; first < matrix.inputs; first += format.span, lane.span += spanWords(format)) {
      float values[Lane::kLongestSpan];
      lane.restore(values);
      forVectors(smaller(format.span, matrix.inputs - first), [&](int64_t at, int count) {
        Floats vector = load(values + at);
        if (matrix.inputScales) vector *= load(matrix.inputScales + first + at, count);
        store(output + row * matrix.inputs + first + at, vector, count);
      });
    }
  });
}

}  // namespace
}  // namespace offramp

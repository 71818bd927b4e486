#pragma once

#include "panel_product.h"

// The products of panel_product.h, for GGUF's grids.
namespace offramp {
namespace {

// For each half of a panel, a group's weight is step * byte + base.
struct GroupScales {
  Floats steps[2], bases[2];
};

// Calls body(codes, scales) for each unit of a panel, with the scales of its groups.
template <MatrixType Type, typename Body>
ALWAYS_INLINE inline void forUnits(const float* weights, int64_t spans, Body body) {
  constexpr Format kFormat = formatOf(Type);
  constexpr int kBits = kFormat.factorBits, kGroups = kUnit / kFormat.group;
  constexpr bool kHasOffsets = kFormat.kind == Format::kOffsets;
  for (; spans > 0; spans--, weights += spanWords(kFormat)) {
    GroupScales whole = {};
    UNROLL for (int half = 0; half < 2; half++) {
      whole.steps[half] = widenFp16(weights, half);
      if (kHasOffsets) whole.bases[half] = -widenFp16(weights + kLanes, half);
    }
    ROLLED for (int unit = 0; unit < kFormat.span / kUnit; unit++) {
      GroupScales scales[kGroups];
      const unsigned first = factorPlace(kFormat, unit, 0, 0);
      const Words factors =
          kBits ? (Words)load(weights + (scaleVectors(kFormat) + first / 32) * kLanes) >> first % 32 : Words{};
      const auto times = [&](Floats scale, int place) ALWAYS_INLINE {
        if (kBits == 0) return scale;
        const Ints factor = kBits == 8 ? (Ints)(factors << (24 - place)) >> 24 : (Ints)(factors >> place & 15);
        return scale * __builtin_convertvector(factor, Floats);
      };
      UNROLL for (int at = 0; at < 2 * kGroups; at++) {
        const int group = at / 2, half = at % 2, place = factorPlace(kFormat, 0, half, group);
        const Floats step = scales[group].steps[half] = times(whole.steps[half], place);
        scales[group].bases[half] =
            kHasOffsets ? times(whole.bases[half], place + kBits) : step * -float{biasOf(kFormat)};
      }
      body(weights + headVectors(kFormat) * kLanes + unit * unitWords(kFormat), scales);
    }
  }
}

// How many steps of a group can be added in 16 bits, with inputs of up to 127.
constexpr int runOf(int levelBits, int group) {
  return !kAddsInShorts ? 1 : levelBits == 8 ? 0 : static_cast<int>(smaller(128 >> levelBits, group / 4));
}

// Adds a unit of `Bytes` bytes to `totals`.
template <MatrixType Codes, int Group, int Run, int Bytes, int Rows>
ALWAYS_INLINE inline void addUnit(const float* codes, const GroupScales* scales, const GgufInputs* inputs,
                                  Prefetcher& ahead, Floats* totals) {
  UNROLL for (int group = 0; group < kUnit / Group; group++) {
    QuadSums<Run> sums[Rows][2] = {};
    UNROLL for (int at = 0; at < Group / 4; at++) {
      const int step = group * Group / 4 + at;
      ahead.keepUp<Bytes, kUnitSteps, kAddsInShorts>(step);
      addStep<Codes>(sums, step, codes, inputs, 0);
    }
    UNROLL for (int at = 0; at < 2 * Rows; at++) {
      const GgufInputs& own = inputs[at / 2];
      const Floats base = scales[group].bases[at % 2] * own.sums[Group == kUnit ? 2 : group];
      const Floats sum = __builtin_convertvector(sums[at / 2][at % 2].wide, Floats);
      totals[at] = multiplyAdd(multiplyAdd(sum, scales[group].steps[at % 2], base), splat(own.scale), totals[at]);
    }
  }
}

// Of one row.
template <MatrixType Type>
void ggufProduct(const float* weights, int64_t width, const void* tile, Prefetcher ahead, Floats* result) {
  static constexpr Format kFormat = formatOf(Type);
  const GgufInputs* inputs = static_cast<const GgufInputs*>(tile);
  Floats totals[2] = {};
  forUnits<Type>(weights, width / kFormat.span, [&](const float* codes, const GroupScales* scales) ALWAYS_INLINE {
    constexpr int kBytes = spanWords(kFormat) * sizeof(float) * kUnit / kFormat.span;
    addUnit<Type, kFormat.group, runOf(levelBits(kFormat), kFormat.group), kBytes, 1>(codes, scales, inputs++, ahead,
                                                                                      totals);
  });
  result[0] = totals[0], result[1] = totals[1];
}

// An unpacked panel is a run of these, whatever its grid.
template <int Group>
struct UnpackedUnit {
  GroupScales scales[kUnit / Group];
  float bytes[kUnpackedUnitWords];
};

template <MatrixType Type>
void unpackGguf(const float* weights, int64_t spans, float* target) {
  static constexpr int kGroup = formatOf(Type).group;
  UnpackedUnit<kGroup>* unit = reinterpret_cast<UnpackedUnit<kGroup>*>(target);
  forUnits<Type>(weights, spans, [&](const float* codes, const GroupScales* scales) ALWAYS_INLINE {
    UNROLL for (int at = 0; at < 2 * kUnit / kGroup; at++) {
      unit->scales[at / 2].steps[at % 2] = scales[at / 2].steps[at % 2];
      unit->scales[at / 2].bases[at % 2] = scales[at / 2].bases[at % 2];
    }
    unpackUnit<Type>(codes, unit++->bytes);
  });
}

template <int Group, int Run, int Rows>
void unpackedProduct(const float* weights, int64_t width, const void* tile, Prefetcher ahead, Floats* result) {
  const UnpackedUnit<Group>* unit = reinterpret_cast<const UnpackedUnit<Group>*>(weights);
  const GgufInputs* inputs = static_cast<const GgufInputs*>(tile);
  UNROLL for (int at = 0; at < 2 * Rows; at++) result[at] = Floats{};
  for (; width > 0; width -= kUnit, unit++, inputs += Rows) {
    addUnit<MatrixType::kInt8, Group, Run, sizeof *unit, Rows>(unit->bytes, unit->scales, inputs, ahead, result);
  }
}

}  // namespace
}  // namespace offramp

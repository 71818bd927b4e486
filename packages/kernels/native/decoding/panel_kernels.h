#pragma once

#include "gguf_product.h"
#include "short_product.h"

// Which kernels serve each type. Users compile these, so types share all that they can.
namespace offramp {
namespace {

// As many as leave the sums in registers.
constexpr int kTileRows = kRegisters / 4;

using Product = void (*)(const float* weights, int64_t width, const void* tile, Prefetcher, Floats* result);

// For many rows, a panel's codes are first unpacked to bytes, once. The results have the same bits either way.
struct PanelKernels {
  InputForm inputs = {};
  Product ofPacked[kTileRows] = {};  // for one row, two, and so on; a tile is cut down to a size that has one
  int64_t mostPackedRows = INT64_MAX;
  void (*unpack)(const float* weights, int64_t spans, float* target) = nullptr;
  int unpackedSpanWords = 0;
  Product ofUnpacked[kTileRows] = {};
};

template <int Group, int Run, int Rows>
constexpr Product ifPowerOfTwo() {
  if constexpr ((Rows & (Rows - 1)) == 0) return unpackedProduct<Group, Run, Rows>;
  return nullptr;
}

// For the rotated grid `Type`, with its codes laid out as those of `Codes` are.
template <MatrixType Type, MatrixType Codes, int Rows, bool Zen2 = false>
constexpr Product ofRotated() {
#if defined(OFFRAMP_ADDS_IN_SHORTS)
  if constexpr (Type != MatrixType::kInt8) {
    return narrowProduct<Codes, Rows, Zen2>;
  } else if constexpr (Zen2 && Rows > 1) {  // one row is bound by memory either way
    return shiftingProduct<Rows>;
  } else {
    return rotatedProduct<Codes, Rows>;
  }
#else
  return rotatedProduct<Codes, Rows>;
#endif
}

// Each `Row` is one less than the rows of a tile.
template <MatrixType Type, bool Zen2, int... Row>
constexpr PanelKernels makeKernels(std::integer_sequence<int, Row...>) {
  constexpr Format kFormat = formatOf(Type);
  if constexpr (kFormat.kind == Format::kFloats) {
    return {{FloatInputs::set, sizeof(FloatInputs), 0}, {floatProduct<Type, Row + 1>...}};
  } else if constexpr (Type == MatrixType::kInt8) {
    return {{RotatedInputs::set<kAddsInShorts, false>, sizeof(RotatedInputs), biasOf(kFormat)},
            {ofRotated<Type, Type, Row + 1, Zen2>()...}};
  } else if constexpr (kFormat.kind == Format::kRotated) {
    return {{RotatedInputs::set<false, kAddsInShorts>, sizeof(RotatedInputs), biasOf(kFormat)},
            {ofRotated<Type, Type, 1, Zen2>(), ofRotated<Type, Type, 2, Zen2>(), ofRotated<Type, Type, 3, Zen2>(),
             ofRotated<Type, Type, 4, Zen2>()},
            Zen2 ? INT64_MAX : 8,  // there, unpacking hides behind the multiplying
            unpackRotated<Type>,
            spanWords(formatOf(MatrixType::kInt8)),
            {ofRotated<Type, MatrixType::kInt8, Row + 1>()...}};
  } else {
    // Narrow grids with the same groups share their unpacked products, and so take the widest one's run.
    constexpr int kRun = runOf(larger(levelBits(kFormat), kFormat.group == kUnit ? 5 : 6), kFormat.group);
    return {{GgufInputs::set, 2 * sizeof(GgufInputs), 0},
            {ggufProduct<Type>},
            2,
            unpackGguf<Type>,
            sizeof(UnpackedUnit<kFormat.group>) / sizeof(float) * kFormat.span / kUnit,
            {ifPowerOfTwo<kFormat.group, kRun, Row + 1>()...}};
  }
}

template <bool Zen2, int... Type>
const PanelKernels& kernelsOf(MatrixType type, std::integer_sequence<int, Type...>) {
  static constexpr PanelKernels kAll[] = {
      makeKernels<static_cast<MatrixType>(Type), Zen2>(std::make_integer_sequence<int, kTileRows>())...};
  return kAll[static_cast<int>(type)];
}

template <bool Zen2>
const PanelKernels& kernelsOf(MatrixType type) {
  return kernelsOf<Zen2>(type, std::make_integer_sequence<int, static_cast<int>(MatrixType::kCount)>());
}

}  // namespace
}  // namespace offramp

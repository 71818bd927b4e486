#pragma once

#include "gguf_product.h"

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

// Each `Row` is one less than the rows of a tile.
template <MatrixType Type, int... Row>
constexpr PanelKernels makeKernels(std::integer_sequence<int, Row...>) {
  constexpr Format kFormat = formatOf(Type);
  if constexpr (kFormat.kind == Format::kFloats) {
    return {{FloatInputs::set, sizeof(FloatInputs), 0}, {floatProduct<Type, Row + 1>...}};
  } else if constexpr (Type == MatrixType::kInt8) {
    return {{RotatedInputs::set<kAddsInShorts, false>, sizeof(RotatedInputs), biasOf(kFormat)},
            {rotatedProduct<Type, false, Row + 1>...}};
  } else if constexpr (kFormat.kind == Format::kRotated) {
    return {{RotatedInputs::set<false, kAddsInShorts>, sizeof(RotatedInputs), biasOf(kFormat)},
            {rotatedProduct<Type, kAddsInShorts, 1>, rotatedProduct<Type, kAddsInShorts, 2>,
             rotatedProduct<Type, kAddsInShorts, 3>, rotatedProduct<Type, kAddsInShorts, 4>},
            8,
            unpackRotated<Type>,
            spanWords(formatOf(MatrixType::kInt8)),
            {rotatedProduct<MatrixType::kInt8, kAddsInShorts, Row + 1>...}};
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

template <int... Type>
const PanelKernels& kernelsOf(MatrixType type, std::integer_sequence<int, Type...>) {
  static constexpr PanelKernels kAll[] = {
      makeKernels<static_cast<MatrixType>(Type)>(std::make_integer_sequence<int, kTileRows>())...};
  return kAll[static_cast<int>(type)];
}

inline const PanelKernels& kernelsOf(MatrixType type) {
  return kernelsOf(type, std::make_integer_sequence<int, static_cast<int>(MatrixType::kCount)>());
}

}  // namespace
}  // namespace offramp

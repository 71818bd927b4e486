#pragma once

#include "../kernel_table.h"

// What the binding hands to the kernels of packed matrices, after checking it. A row's result depends neither on the
// other rows in the call nor on the number of threads.
namespace offramp {

// The floats, and then the grids in the order of src/grids.ts.
// clang-format off
enum class MatrixType {
  kFp32, kBf16, kFp16,
  kInt8, kInt6, kInt5, kInt4,
  kQ8_0, kQ5_0, kQ5_1, kQ4_0, kQ4_1, kIq4Nl, kIq4Xs, kQ6K, kQ5K, kQ4K, kQ3K, kQ2K,
  kCount
};
// clang-format on

// A type, in the words of src/grids.ts.
struct Format {
  enum Kind { kFloats, kRotated, kCentred, kOffsets };
  enum Spacing { kEven, kBell, kIq4 };

  Kind kind;
  int bits, span = 64, group = 64;
  int factorBits = 0;  // as stored: signed bytes, or unsigned nibbles
  Spacing spacing = kEven;
};

constexpr Format kFormats[] = {
    {Format::kFloats, 32},
    {Format::kFloats, 16},
    {Format::kFloats, 16},
    {Format::kRotated, 8},
    {Format::kRotated, 6},
    {Format::kRotated, 5},
    {Format::kRotated, 4, 64, 64, 0, Format::kBell},
    {Format::kCentred, 8, 32, 32},
    {Format::kCentred, 5, 32, 32},
    {Format::kOffsets, 5, 32, 32},
    {Format::kCentred, 4, 32, 32},
    {Format::kOffsets, 4, 32, 32},
    {Format::kCentred, 4, 32, 32, 0, Format::kIq4},
    {Format::kCentred, 4, 256, 32, 8, Format::kIq4},
    {Format::kCentred, 6, 256, 16, 8},
    {Format::kOffsets, 5, 256, 32, 8},
    {Format::kOffsets, 4, 256, 32, 8},
    {Format::kCentred, 3, 256, 16, 8},
    {Format::kOffsets, 2, 256, 16, 4},
};

static constexpr const Format& formatOf(MatrixType type) { return kFormats[static_cast<int>(type)]; }

static constexpr bool isGguf(const Format& format) {
  return format.kind == Format::kCentred || format.kind == Format::kOffsets;
}

// [outputs, inputs], laid out as panels.h describes.
struct PackedMatrix {
  MatrixType type;
  int64_t outputs, inputs;
  bool gated;  // the first half of the outputs are gates for the second
  float* words;
  // Optional, [inputs]. Inputs are multiplied by these, and the stored columns divided, before either is rounded.
  const float* inputScales;
};

// As in src/grids.ts. What a grid does not have is null.
struct RoundedRows {
  uint8_t* codes;
  float *scales, *offsets;
  int8_t *factors, *offsetFactors;
};

// What is done with a result and the number that is already in its place.
enum class Merging { kReplace, kAdd, kMultiply, kCount };

// activation(norm(input) · matrixᵀ + bias + addend), merged into the output.
struct ProjectArgs {
  PackedMatrix matrix;
  int64_t rows;
  const float* input;
  const float* gain;  // optional: without it there is no norm
  const float* normBias;
  bool centred;
  float epsilon;
  const float* bias;
  ActivationKind activation;  // kCount for none
  Merging merging;
  float* output;
  int64_t outputStride;
  // The size of the matrix that lies right after this one and is likely to be used next, or 0.
  int64_t followingWords;
  const float* addend;  // optional: for each row, a number for each of the matrix's outputs
  int64_t addendStride;
};

struct MatrixKernels {
  int64_t (*packedWords)(const PackedMatrix&);
  // To a float type or a rotated grid.
  void (*packRows)(Workspace&, const PackedMatrix&, int64_t firstRow, int64_t rows, const float* values);
  // Gives false if some number is not one that the grid holds.
  bool (*packRounded)(Workspace&, const PackedMatrix&, int64_t firstRow, int64_t rows, const RoundedRows&);
  // To a rotated grid, as `packRows` would.
  void (*roundRows)(Workspace&, MatrixType, int64_t rows, int64_t inputs, const float* values, const RoundedRows&);
  void (*lookUp)(Workspace&, const PackedMatrix&, const int32_t* ids, int64_t rows, float* output);
  void (*project)(Workspace&, const ProjectArgs&);
};

// decoding/matrix_table.cc, compiled once for each instruction set.
extern const MatrixKernels kBaselineMatrices, kAvx2Matrices, kZen2Matrices, kAvx2VnniMatrices, kAvx512VnniMatrices,
    kAmxMatrices, kNeonDotMatrices;

}  // namespace offramp

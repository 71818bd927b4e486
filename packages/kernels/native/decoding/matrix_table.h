#pragma once

#include "../kernel_table.h"

// What the binding hands to the kernels of packed matrices, after checking it. A row's result depends neither on the
// other rows in the call nor on the number of threads.
namespace offramp {

enum class WeightType { kFp32, kBf16, kInt8, kInt4, kCount };

// [outputs, inputs], laid out as panels.h describes.
struct PackedMatrix {
  WeightType type;
  int64_t outputs, inputs;
  bool gated;  // the first half of the outputs are gates for the second
  float* words;
  // Optional, [inputs]. Inputs are multiplied by these, and the stored columns divided, before either is rounded.
  const float* inputScales;
};

// output = activation(norm(input) · matrixᵀ + bias), or output += the same.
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
  bool accumulate;
  float* output;
  // The size of the matrix that lies right after this one and is likely to be used next, or 0.
  int64_t followingWords;
};

struct MatrixKernels {
  int64_t (*packedWords)(const PackedMatrix&);
  void (*packRows)(Workspace&, const PackedMatrix&, int64_t firstRow, int64_t rows, const float* values);
  void (*lookUp)(Workspace&, const PackedMatrix&, const int32_t* ids, int64_t rows, float* output);
  void (*project)(Workspace&, const ProjectArgs&);
};

// decoding/matrix_table.cc, compiled once for each instruction set.
extern const MatrixKernels kBaselineMatrices, kAvx2Matrices, kAvx2VnniMatrices, kAvx512VnniMatrices, kAmxMatrices,
    kNeonDotMatrices;

}  // namespace offramp

#pragma once

#include <vector>

#include "kernel_table.h"

namespace offramp {

// Three arrays of [rows, columns]. The gradient is used as scratch, and left at zero.
struct MuonMatrix {
  int64_t rows, columns;
  float *weight, *gradient, *momentum;
};

struct MuonArgs {
  const ProductKernels* products;
  bool iteratesOnGram;  // where that is quicker, which takes products as fine as int16's
  double learningRate, momentum, weightDecay, gradientScale;
  // The Newton-Schulz iteration: X = aX + (bA + cAA)X with A = XXᵀ, from X / max(‖X‖, minNorm).
  int64_t iterations;
  double a, b, c, minNorm;
};

// One step on each matrix, composed from `kernels`.
void muon(const KernelTable& kernels, Workspace& workspace, const MuonArgs& args,
          const std::vector<MuonMatrix>& matrices);

}  // namespace offramp

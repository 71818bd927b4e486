#include "muon.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <new>

namespace offramp {
namespace {

// Up to this size a matrix and its iterates stay in one core's cache, and its products are too short to share.
constexpr int64_t kSmallFloats = 512 * 1024;

int64_t wholeLines(int64_t floats) { return (floats + 15) / 16 * 16; }

int64_t scratchFloats(const MuonMatrix& matrix) {
  const int64_t side = std::min(matrix.rows, matrix.columns);
  return 2 * wholeLines(side * side) + matrix.rows * matrix.columns;
}

void update(const KernelTable& kernels, Workspace& workspace, const MuonArgs& args, const MuonMatrix& matrix,
            float* scratch) {
  const int64_t rows = matrix.rows, columns = matrix.columns, size = rows * columns;
  const int64_t side = std::min(rows, columns), length = std::max(rows, columns);
  float *gram = scratch, *polynomial = gram + wholeLines(side * side);
  float *current = matrix.gradient, *next = polynomial + wholeLines(side * side);
  const auto combine = [&](float* output, const float* first, float firstScale, const float* second,
                           float secondScale) {
    kernels.combine(workspace, {size, output, first, firstScale, second, secondScale});
  };

  const double gradientShare = (1 - args.momentum) * args.gradientScale;
  combine(matrix.momentum, matrix.momentum, args.momentum, current, gradientShare);
  combine(current, matrix.momentum, args.momentum, current, gradientShare);
  const double norm = std::sqrt(kernels.sumOfSquares(workspace, current, size));
  combine(current, current, 1 / std::max(norm, args.minNorm), nullptr, 0);

  // The iteration commutes with transposing, so a tall matrix takes the smaller XᵀX and multiplies on the right.
  const bool tall = rows > columns;
  const auto matmul = args.products->matmul;
  const float a = args.a, b = args.b, c = args.c;
  for (int64_t iteration = 0; iteration < args.iterations; iteration++, std::swap(current, next)) {
    const Factor x = {current, columns, false}, xT = {current, columns, true};
    const Factor square = {gram, side, false}, factor = {polynomial, side, false};
    matmul(workspace, {side, side, length, tall ? xT : x, tall ? x : xT, gram, side, 1, nullptr, 0, nullptr, true});
    matmul(workspace, {side, side, side, square, square, polynomial, side, c, gram, b, nullptr, true});
    matmul(workspace,
           {rows, columns, side, tall ? x : factor, tall ? factor : x, next, columns, 1, current, a, nullptr, false});
  }

  const double stepSize = args.learningRate * 0.2 * std::sqrt(length);
  combine(matrix.weight, matrix.weight, 1 - args.learningRate * args.weightDecay, current, -stepSize);
  std::fill_n(matrix.gradient, size, 0.0f);
}

}  // namespace

// A thread takes a small matrix whole, and all threads share a large one. The result is the same either way.
void muon(const KernelTable& kernels, Workspace& workspace, const MuonArgs& args,
          const std::vector<MuonMatrix>& matrices) {
  const auto isSmall = [](const MuonMatrix& matrix) { return matrix.rows * matrix.columns <= kSmallFloats; };
  const bool enoughForAll = std::count_if(matrices.begin(), matrices.end(), isSmall) >= workspace.threads();
  Workspace* const* solos = workspace.solos();
  std::vector<MuonMatrix> small;
  int64_t smallScratch = 0;
  for (const MuonMatrix& matrix : matrices) {
    if (enoughForAll && isSmall(matrix)) {
      small.push_back(matrix);
      smallScratch = std::max(smallScratch, scratchFloats(matrix));
    } else {
      // The products use this workspace's scratch, so the iterates borrow an idle one's.
      update(kernels, workspace, args, matrix, solos[0]->sharedScratch(scratchFloats(matrix)));
    }
  }

  float* const* scratch = workspace.threadScratch(smallScratch);
  std::atomic<bool> outOfMemory{false};
  const auto body = [&](int64_t task, int thread) {
    try {
      update(kernels, *solos[thread], args, small[task], scratch[thread]);
    } catch (const std::bad_alloc&) {
      outOfMemory = true;
    }
  };
  workspace.forEach(small.size(), body);
  if (outOfMemory) throw std::bad_alloc();
}

}  // namespace offramp

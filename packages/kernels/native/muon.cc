#include "muon.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <new>

namespace offramp {
namespace {

// Up to this size a matrix and its iterates stay in one core's cache, and its products are too short to share.
constexpr int64_t kSmallFloats = 512 * 1024;

// The Gram matrix and three more of its size.
constexpr int64_t kSquares = 4;

int64_t wholeLines(int64_t floats) { return (floats + 15) / 16 * 16; }

int64_t scratchFloats(const MuonMatrix& matrix) {
  const int64_t side = std::min(matrix.rows, matrix.columns);
  return kSquares * wholeLines(side * side) + matrix.rows * matrix.columns;
}

// Takes `iterations` steps from `current` to `next`. A step multiplies X by a polynomial P of A = XXᵀ, and so turns A
// into PAP. So all but two products can be of those small symmetric matrices (Gram Newton-Schulz).
void iterate(const KernelTable& kernels, Workspace& workspace, const MuonArgs& args, const MuonMatrix& matrix,
             int64_t iterations, const float* current, float* next, float* squares) {
  const int64_t rows = matrix.rows, columns = matrix.columns, side = std::min(rows, columns);
  const int64_t apart = wholeLines(side * side);
  float *gram = squares, *polynomial = gram + apart, *product = polynomial + apart, *spare = product + apart;
  const auto matmul = args.products->matmul;
  const float a = args.a, b = args.b, c = args.c;
  // output = scale * left · right + share * right
  const auto multiply = [&](float* output, const float* left, const float* right, float scale, float share) {
    matmul(workspace, {side,
                       side,
                       side,
                       {left, side, false},
                       {right, side, false},
                       output,
                       side,
                       scale,
                       right,
                       share,
                       nullptr,
                       true});
  };

  // The iteration commutes with transposing, so a tall matrix takes the smaller XᵀX and multiplies on the right.
  const bool tall = rows > columns;
  const Factor x = {current, columns, false}, xT = {current, columns, true};
  matmul(workspace,
         {side, side, std::max(rows, columns), tall ? xT : x, tall ? x : xT, gram, side, 1, nullptr, 0, nullptr, true});
  // Rounding would lose the rest of a matrix beside its diagonal, so each is kept less a multiple of the identity:
  // P is a + `polynomial`, and the product of all so far is `diagonal` + `product`.
  multiply(product, gram, gram, c, b);
  float diagonal = a;
  for (int64_t step = 1; step < iterations; step++, diagonal *= a) {
    const float* last = step == 1 ? product : polynomial;
    multiply(spare, last, gram, 1, a);
    multiply(gram, last, spare, 1, a);
    multiply(polynomial, gram, gram, c, b);
    multiply(spare, polynomial, product, 1, a);
    kernels.combine(workspace, {side * side, product, spare, 1, polynomial, diagonal});
  }
  const Factor factor = {product, side, false};
  matmul(workspace, {rows, columns, side, tall ? x : factor, tall ? factor : x, next, columns, 1, current, diagonal,
                     nullptr, false});
}

void update(const KernelTable& kernels, Workspace& workspace, const MuonArgs& args, const MuonMatrix& matrix,
            float* scratch) {
  const int64_t size = matrix.rows * matrix.columns;
  const int64_t side = std::min(matrix.rows, matrix.columns), length = std::max(matrix.rows, matrix.columns);
  float *current = matrix.gradient, *next = scratch + kSquares * wholeLines(side * side);
  const auto combine = [&](float* output, const float* first, float firstScale, const float* second,
                           float secondScale) {
    kernels.combine(workspace, {size, output, first, firstScale, second, secondScale});
  };

  const double gradientShare = (1 - args.momentum) * args.gradientScale;
  combine(matrix.momentum, matrix.momentum, args.momentum, current, gradientShare);
  combine(current, matrix.momentum, args.momentum, current, gradientShare);
  const double norm = std::sqrt(kernels.sumOfSquares(workspace, current, size));
  combine(current, current, 1 / std::max(norm, args.minNorm), nullptr, 0);

  // Rounding can give A a negative eigenvalue, which each step on A alone makes larger. So A is made from X again after
  // two steps. For a matrix that is nearly square, that is no slower than a step on A, so it is done every time.
  const bool onGram = args.iteratesOnGram && 2 * length >= 3 * side;
  for (int64_t done = 0; done < args.iterations; std::swap(current, next)) {
    const int64_t iterations = std::min<int64_t>(args.iterations - done, !onGram ? 1 : done == 0 ? 2 : 3);
    iterate(kernels, workspace, args, matrix, iterations, current, next, scratch);
    done += iterations;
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

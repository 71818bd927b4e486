// Prints the GFLOP/s of the kernels' innermost loop on operands that never leave L1, in fp32, in bf16 (or 0 if
// the CPU has no bf16 products) and in int16. No matrix product built on that loop can be faster. The argument is the
// thread count.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "../packages/kernels/native/kernels/tile.h"
#if defined(__AMX_BF16__)
#include "../packages/kernels/native/instruction_sets.h"
#include "../packages/kernels/native/kernels/amx.h"
#endif

using namespace offramp;

constexpr int kSteps = 4096, kRepeats = 1000, kTrials = 15;

template <Multiply M>
void repeatTile() {
  alignas(64) float operands[kTileColumns], output[kTileRows * kTileColumns];
  std::fill_n(operands, kTileColumns, 0.3f);
  // Every step reads the same words. Being volatile hides that from the compiler.
  volatile int64_t stepStride = 0;
  Runs nothing = {};
  for (int repeat = 0; repeat < kRepeats; repeat++) {
    const Tile tile = {
        kSteps, operands, 1, stepStride, operands, stepStride, {output, kTileColumns, 1, nullptr, 0, nullptr}};
    sumTile<M, kTileRows, kTileVectors>(tile, kLanes, &nothing);
    asm volatile("" : : "r"(output) : "memory");
  }
}

#if defined(__AMX_BF16__)
void repeatAmxRound() {
  alignas(64) float operands[3 * kRoundWords];
  std::fill_n(operands, 3 * kRoundWords, 0.3f);
  const TileRegisters claim;
  for (int repeat = 0; repeat < kRepeats; repeat++) {
    clearSums();
    for (int step = 0; step < kSteps; step += kSquare) multiplyRound(operands, operands);
  }
}
#endif

// `work` does kRepeats * kSteps steps of `stepFlops` each.
double bestRate(void (*work)(), double stepFlops, int threads) {
  const double flops = stepFlops * kSteps * kRepeats * threads;
  double best = 0;
  for (int trial = 0; trial < kTrials; trial++) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> workers;
    for (int thread = 0; thread < threads; thread++) workers.emplace_back(work);
    for (std::thread& worker : workers) worker.join();
    best =
        std::max(best, flops / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / 1e9);
  }
  return best;
}

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::atoi(argv[1]) : 1;
  double bf16 = 0;
#if defined(__AVX512BF16__)
  bf16 = bestRate(repeatTile<Multiply::kBf16Pairs>, 4 * kTileRows * kTileColumns, threads);
#endif
#if defined(__AMX_BF16__)
  if (enableAmx()) bf16 = bestRate(repeatAmxRound, 4 * kSquarePanel * kSquarePanel, threads);
#endif
  std::printf("%.0f %.0f %.0f\n", bestRate(repeatTile<Multiply::kFloats>, 2 * kTileRows * kTileColumns, threads), bf16,
              bestRate(repeatTile<Multiply::kInt16Pairs>, 4 * kTileRows * kTileColumns, threads));
}

// Prints the GFLOP/s of the kernels' register tile on operands that never leave L1, in fp32 and then in bf16 (or 0 if
// the CPU has no bf16 products). No matrix product built on that tile can be faster. The argument is the thread count.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "../packages/kernels/native/kernels/tile.h"

using namespace offramp;

constexpr int kSteps = 4096, kRepeats = 1000, kTrials = 15;

template <bool Paired>
void repeatTile() {
  alignas(64) float operands[kTileColumns], output[kTileRows * kTileColumns];
  std::fill_n(operands, kTileColumns, 0.3f);
  // Every step reads the same words. Being volatile hides that from the compiler.
  volatile int64_t stepStride = 0;
  Runs nothing = {};
  for (int repeat = 0; repeat < kRepeats; repeat++) {
    const Tile tile = {kSteps, operands,     1, stepStride, operands, stepStride,
                       output, kTileColumns, 1, nullptr,    0,        nullptr};
    multiplyFixedTile<Paired, kTileRows, kTileVectors>(tile, kLanes, nothing);
    asm volatile("" : : "r"(output) : "memory");
  }
}

template <bool Paired>
double bestRate(int threads) {
  const double flops = (Paired ? 4.0 : 2.0) * kTileRows * kTileColumns * kSteps * kRepeats * threads;
  double best = 0;
  for (int trial = 0; trial < kTrials; trial++) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> workers;
    for (int thread = 0; thread < threads; thread++) workers.emplace_back(repeatTile<Paired>);
    for (std::thread& worker : workers) worker.join();
    best =
        std::max(best, flops / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / 1e9);
  }
  return best;
}

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::atoi(argv[1]) : 1;
#if defined(__AVX512BF16__)
  std::printf("%.0f %.0f\n", bestRate<false>(threads), bestRate<true>(threads));
#else
  std::printf("%.0f 0\n", bestRate<false>(threads));
#endif
}

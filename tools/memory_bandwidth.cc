// Measures how fast threads can read memory that is far larger than the caches. The argument is the thread count.
// It prints a JSON line when it is ready. For each line on standard input it then tries every way of reading that it
// knows, and prints the fastest.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#if defined(__AVX512F__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif
using Vector = uint64_t __attribute__((vector_size(kVectorBytes)));
using Clock = std::chrono::steady_clock;

constexpr size_t kBufferBytes = size_t{1} << 30, kHugePageBytes = size_t{2} << 20, kLineBytes = 64;
constexpr int kTrials = 2;

template <size_t Streams, size_t PrefetchBytes>
void readStreams(const char* start, size_t bytes) {
  // An odd number of lines apart, so that the streams do not compete for the same cache sets.
  const size_t length = ((bytes / Streams / kLineBytes - 1) | 1) * kLineBytes;
  Vector sums[Streams] = {};
  for (size_t offset = 0; offset < length; offset += kLineBytes) {
#pragma GCC unroll 8
    for (size_t stream = 0; stream < Streams; stream++) {
      const char* line = start + stream * length + offset;
      if (PrefetchBytes > 0) __builtin_prefetch(line + PrefetchBytes);
#pragma GCC unroll 4
      for (size_t part = 0; part < kLineBytes; part += kVectorBytes)
        sums[stream] ^= *reinterpret_cast<const Vector*>(line + part);
    }
  }
  // The loads would be removed if nothing used them.
  asm volatile("" : : "r"(sums) : "memory");
}

struct Method {
  size_t streams, prefetchBytes;
  void (*read)(const char*, size_t);
};

template <size_t... Streams>
std::vector<Method> methodsWith() {
  return {{Streams, 0, readStreams<Streams, 0>}...,
          {Streams, 1024, readStreams<Streams, 1024>}...,
          {Streams, 4096, readStreams<Streams, 4096>}...};
}

// Runs `work` on each thread's own part of the buffer, and returns the seconds from when all of them had started.
template <typename Work>
double timeOnThreads(char* buffer, int threads, Work work) {
  const size_t share = kBufferBytes / threads / kLineBytes * kLineBytes;
  std::atomic<int> starting{threads};
  std::vector<Clock::time_point> starts(threads), ends(threads);
  std::vector<std::thread> workers;
  for (int thread = 0; thread < threads; thread++) {
    workers.emplace_back([&, thread] {
      starting--;
      while (starting > 0) std::this_thread::yield();
      starts[thread] = Clock::now();
      work(buffer + thread * share, share);
      ends[thread] = Clock::now();
    });
  }
  for (std::thread& worker : workers) worker.join();
  const auto elapsed = *std::max_element(ends.begin(), ends.end()) - *std::min_element(starts.begin(), starts.end());
  return std::chrono::duration<double>(elapsed).count();
}

// Pages that were never written, or that are equal, can all be backed by one page, which would stay in the cache.
void fillWithDistinctWords(char* start, size_t bytes) {
  uint64_t* words = reinterpret_cast<uint64_t*>(start);
  std::iota(words, words + bytes / sizeof(uint64_t), reinterpret_cast<uintptr_t>(start));
}

int main(int argc, char** argv) {
  const int threads = std::max(1, argc > 1 ? std::atoi(argv[1]) : 1);
  // The extra page is for the prefetches past the end.
  char* buffer = static_cast<char*>(std::aligned_alloc(kHugePageBytes, kBufferBytes + kHugePageBytes));
  if (!buffer) {
    std::perror("The buffer for measuring bandwidth");
    return 1;
  }
#if defined(MADV_HUGEPAGE)
  madvise(buffer, kBufferBytes, MADV_HUGEPAGE);
#endif
  timeOnThreads(buffer, threads, fillWithDistinctWords);
  std::printf("{\"device\":\"%zu MiB in %zu-byte loads\"}\n", kBufferBytes >> 20, kVectorBytes);
  std::fflush(stdout);

  for (std::string request; std::getline(std::cin, request);) {
    double bestRate = 0;
    Method best = {};
    for (int trial = 0; trial < kTrials; trial++) {
      for (const Method& method : methodsWith<1, 2, 4, 8>()) {
        const double rate = kBufferBytes / timeOnThreads(buffer, threads, method.read);
        if (rate <= bestRate) continue;
        bestRate = rate;
        best = method;
      }
    }
    std::printf("{\"bytesPerSecond\":%.0f,\"streams\":%zu,\"prefetchBytes\":%zu}\n", bestRate, best.streams,
                best.prefetchBytes);
    std::fflush(stdout);
  }
}

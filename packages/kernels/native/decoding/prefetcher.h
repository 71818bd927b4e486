#pragma once

#include "../kernels/simd.h"

#if defined(__AVX2__) && !defined(__AVX512F__) && !defined(__AVXVNNI__)
#define OFFRAMP_PLAIN_AVX2
#include <cpuid.h>
#endif

namespace offramp {
namespace {

// Whether this is one of AMD's cores from before AVX-512. Zen 3 decodes a sixth faster with settings of its own.
inline bool isEarlyZen() {
#if defined(OFFRAMP_PLAIN_AVX2)
  static const bool amd = [] {
    unsigned eax, ebx = 0, ecx, edx;
    return __get_cpuid(0, &eax, &ebx, &ecx, &edx) && ebx == signature_AMD_ebx;
  }();
  return amd;
#else
  return false;
#endif
}

// The Xeons that have AMX feed a core much faster from several pages than from one. Sapphire Rapids decodes a fifth
// faster if each 16 KB is fetched a line from each of its four pages in turn.
#if defined(OFFRAMP_FETCH_ACROSS_PAGES)
constexpr bool kFetchesAcrossPages = true;
#else
constexpr bool kFetchesAcrossPages = false;
#endif

// The line to fetch in place of this one. Every line of the 16 KB comes up once.
ALWAYS_INLINE inline const void* acrossPages(const char* line) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(line), turn = address / 64 % 256;
  return reinterpret_cast<const void*>(address / 16384 * 16384 + turn % 4 * 4096 + turn / 4 * 64);
}

// Asks for memory that later steps will read. The hardware's own prefetcher stops at every page and every pause.
struct Prefetcher {
  const char* next;
  int64_t bytesPerLine;  // how far it moves for each 64 bytes multiplied
  bool transient;        // keeps the lines out of the outer caches, where the rest of a step's data can then stay

  // For weights that `rows` rows read once. It goes far enough ahead to cover the memory's latency.
  static Prefetcher ofStream(const char* start, int64_t rows) {
    if (kFetchesAcrossPages) return {start + 24576, 64, false};
    const bool zen = isEarlyZen();
    return {start + (!zen ? 4096 : rows == 1 ? 1024 : 2048), 64, zen};
  }

  template <int Vectors>
  ALWAYS_INLINE void keepUp(int step) {
    constexpr int kBytes = Vectors * sizeof(Floats);
    if (step * kBytes % 64 != 0) return;
    UNROLL for (int line = 0; line < kBytes; line += 64, next += bytesPerLine) {
#if defined(OFFRAMP_PLAIN_AVX2)
      if (transient) {
        __builtin_prefetch(next, 0, 0);
        continue;
      }
#endif
      // Only a stream moves a line for each line.
      if (kFetchesAcrossPages && bytesPerLine == 64) {
        __builtin_prefetch(acrossPages(next), 0, 2);
        continue;
      }
      __builtin_prefetch(next);
    }
  }
};

}  // namespace
}  // namespace offramp

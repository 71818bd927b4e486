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
// This is the line to fetch in place of `line`. Every line of the 16 KB comes up once.
ALWAYS_INLINE inline const void* acrossPages(const char* line) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(line), turn = address / 64 % 256;
  return reinterpret_cast<const void*>(address / 16384 * 16384 + turn % 4 * 4096 + turn / 4 * 64);
}

#if defined(OFFRAMP_PLAIN_AVX2) || defined(__AVX512F__)
constexpr bool kHasSpecialWay = true;
#else
constexpr bool kHasSpecialWay = false;
#endif

// Asks for memory that later steps will read. The hardware's own prefetcher stops at every page and every pause.
struct Prefetcher {
  const char* next;
  // How far it moves for each 64 bytes multiplied. With 32 bits, a call passes the whole prefetcher in two registers.
  int32_t bytesPerLine;
  // Whether to fetch in this build's other way. With plain AVX2 that keeps the lines out of the outer caches, where the
  // rest of a step's data can then stay. With AVX-512 it goes across pages.
  bool special;

  // For weights that are read once. It goes far enough ahead to cover the memory's latency. Work `isLight` if one row
  // multiplies weights that need no unpacking.
  static Prefetcher ofStream(const char* start, bool isLight, bool goesAcrossPages) {
    if (goesAcrossPages) return {start + 24576, 64, true};
    const bool zen = isEarlyZen();
    return {start + (!zen ? 4096 : isLight ? 1024 : 2048), 64, zen};
  }

  // Called at each of the `Steps` steps in which `Bytes` bytes are multiplied. It spreads the fetches over them, or
  // with `AtOnce` makes them all at the first, which saves a kernel that is short of time a branch for each line.
  template <int Bytes, int Steps, bool AtOnce = false>
  ALWAYS_INLINE void keepUp(int step) {
    constexpr int kLines = divideUp(Bytes, 64), kSteps = AtOnce ? 1 : Steps;
    const int first = (step * kLines + kSteps - 1) / kSteps, end = ((step + 1) * kLines + kSteps - 1) / kSteps;
    if (step >= kSteps || first == end) return;
    if (__builtin_expect(kHasSpecialWay && special, 0)) {
      fetch<true, divideUp(kLines, kSteps)>(end - first);
    } else {
      fetch<false, divideUp(kLines, kSteps)>(end - first);
    }
    next += end < kLines ? bytesPerLine * (end - first) : bytesPerLine * (Bytes - 64 * first) >> 6;
  }

  template <bool Special, int MostLines>
  ALWAYS_INLINE void fetch(int lines) const {
    UNROLL for (int line = 0; line < MostLines; line++) {
      if (line >= lines) continue;
      // Only a stream is special, and that moves a line for each line.
      if (!Special)
        __builtin_prefetch(next + line * bytesPerLine);
      else if (kLanes == 16)
        __builtin_prefetch(acrossPages(next + line * 64), 0, 2);
      else
        __builtin_prefetch(next + line * 64, 0, 0);
    }
  }
};

}  // namespace
}  // namespace offramp

#pragma once

#include <string>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#if defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "decoding/table.h"
#include "kernel_table.h"

namespace offramp {

struct InstructionSet {
  std::string name;
  KernelTable kernels;
  DecodingKernels decoding;
};

#if defined(__x86_64__)
// Older compilers have no names for these features, so they are read from CPUID.
enum class Feature { kAvxVnni = 4, kAvx512Bf16 = 5 };

inline bool hasFeature(Feature feature) {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax >> static_cast<int>(feature) & 1);
}

inline bool hasF16c() {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

// Linux lets a process use the tile registers only after it has asked to. Other systems have not been tried.
inline bool enableAmx() {
#if defined(__linux__)
  constexpr unsigned kBf16AndTiles = 1 << 22 | 1 << 24;
  constexpr long kRequestPermission = 0x1023, kTileData = 18;
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (edx & kBf16AndTiles) == kBf16AndTiles &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}
#endif

// The builds that this CPU and operating system can run, slowest first.
inline std::vector<InstructionSet> supportedInstructionSets() {
  std::vector<InstructionSet> sets = {{"baseline", kBaselineKernels, kBaselineDecoding}};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !hasF16c()) return sets;
  sets.push_back({"avx2", kAvx2Kernels, kAvx2Decoding});
#if defined(OFFRAMP_HAS_AVX2_VNNI)
  if (hasFeature(Feature::kAvxVnni)) sets.push_back({"avx2-vnni", kAvx2Kernels, kAvx2VnniDecoding});
#endif
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return sets;
  }
  sets.push_back({"avx512", kAvx512Kernels, kAvx2Decoding});
  if (!__builtin_cpu_supports("avx512vnni")) return sets;
  sets.push_back({"avx512-vnni", kAvx512Kernels, kAvx512VnniDecoding});
  [[maybe_unused]] KernelTable kernels = kAvx512Kernels;
  if (!hasFeature(Feature::kAvx512Bf16)) return sets;
#if defined(OFFRAMP_HAS_AVX512_BF16)
  kernels.bf16 = kAvx512Bf16Kernels;
  sets.push_back({"avx512-bf16", kernels, kAvx512VnniDecoding});
#endif
#if defined(OFFRAMP_HAS_AMX)
  kernels.bf16 = kAmxKernels;
  if (enableAmx()) sets.push_back({"amx", kernels, kAvx512VnniDecoding});
#endif
#endif
  return sets;
}

}  // namespace offramp

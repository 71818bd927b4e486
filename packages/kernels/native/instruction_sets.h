#pragma once

#include <string>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "kernel_table.h"

namespace offramp {

struct InstructionSet {
  std::string name;
  const KernelTable* kernels;
};

// The builds that this CPU and operating system can run, slowest first.
inline std::vector<InstructionSet> supportedInstructionSets() {
  std::vector<InstructionSet> sets = {{"baseline", &kBaselineKernels}};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back({"avx2", &kAvx2Kernels});
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return sets;
  }
  sets.push_back({"avx512", &kAvx512Kernels});
  // Older compilers have no name for this feature. It is bit 5 of EAX in CPUID leaf 7, subleaf 1.
  unsigned eax, ebx, ecx, edx;
  if (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax >> 5 & 1)) {
    sets.push_back({"avx512-bf16", &kAvx512Bf16Kernels});
  }
#endif
  return sets;
}

}  // namespace offramp

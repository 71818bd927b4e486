#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace offramp {

inline void relaxCpu() {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Treats subnormal numbers as zero on this thread while it lives. Tiny probabilities produce them, and many x86 cores
// take a hundred cycles over each. JavaScript needs them, so the calling thread gets its setting back.
class FlushSubnormals {
#if defined(__x86_64__)
 public:
  FlushSubnormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | kFlushResults | kFlushOperands); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushResults = 0x8000, kFlushOperands = 0x40;
  unsigned saved_;
#else
 public:
  FlushSubnormals() {}
#endif
};

}  // namespace offramp

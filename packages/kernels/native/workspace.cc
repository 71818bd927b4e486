#include "workspace.h"

#include <algorithm>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "thread_pool.h"

namespace offramp {
namespace {
constexpr std::align_val_t kScratchAlignment{kHugePageBytes};
}

Workspace::Workspace(int threads) : pool_(new ThreadPool(threads)) {}

Workspace::~Workspace() {
  delete pool_;
  ::operator delete(scratch_, kScratchAlignment);
}

int Workspace::threads() const { return pool_->threads(); }

void Workspace::run(int64_t tasks, ThreadPool::Task task, const void* closure) { pool_->run(tasks, task, closure); }

float* Workspace::scratch(int64_t floats) {
  if (floats > capacity_) {
    const int64_t capacity = std::max<int64_t>({floats, 2 * capacity_, kHugePageBytes / sizeof(float)});
    void* grown = ::operator new(capacity * sizeof(float), kScratchAlignment);
    preferHugePages(grown, capacity * sizeof(float));
    ::operator delete(scratch_, kScratchAlignment);
    scratch_ = static_cast<float*>(grown);
    capacity_ = capacity;
  }
  return scratch_;
}

void preferHugePages([[maybe_unused]] void* start, [[maybe_unused]] int64_t bytes) {
#if defined(__linux__)
  const uintptr_t address = reinterpret_cast<uintptr_t>(start), mask = kHugePageBytes - 1;
  const uintptr_t first = (address + mask) & ~mask, end = (address + bytes) & ~mask;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif
}

}  // namespace offramp

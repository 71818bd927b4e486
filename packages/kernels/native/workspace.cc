#include "workspace.h"

#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

#include "thread_pool.h"

namespace offramp {
namespace {

// Equal buffers, each on its own huge pages.
class Scratch {
 public:
  explicit Scratch(int buffers) : buffers_(buffers) {}
  ~Scratch() { release(); }

  float* const* reserve(int64_t floats) {
    if (floats > capacity_) grow(floats);
#if defined(__SANITIZE_ADDRESS__)
    // The sanitizer would otherwise miss a kernel that asks for too little.
    for (int64_t at = 0; capacity_ > 0 && at < static_cast<int64_t>(buffers_.size()); at++) {
      ASAN_UNPOISON_MEMORY_REGION(buffers_[at], floats * sizeof(float));
      ASAN_POISON_MEMORY_REGION(buffers_[at] + floats, (capacity_ - floats) * sizeof(float));
    }
#endif
    return buffers_.data();
  }

 private:
  static constexpr std::align_val_t kAlignment{kHugePageBytes};

  void grow(int64_t floats) {
    const int64_t capacity = std::max<int64_t>({floats, 2 * capacity_, kHugePageBytes / sizeof(float)});
    release();
    for (float*& buffer : buffers_) {
      buffer = static_cast<float*>(::operator new(capacity * sizeof(float), kAlignment));
      preferHugePages(buffer, capacity * sizeof(float));
    }
    capacity_ = capacity;
  }

  void release() {
    for (float*& buffer : buffers_) ::operator delete(std::exchange(buffer, nullptr), kAlignment);
    capacity_ = 0;
  }

  std::vector<float*> buffers_;
  int64_t capacity_ = 0;
};

}  // namespace

struct Workspace::State {
  struct alignas(128) Count {
    uint64_t value = 0;
  };

  Count calls;
  std::vector<Count> joined;
  ThreadPool pool;
  Scratch shared, owned;
  std::vector<Workspace*> solos;
};

Workspace::Workspace(int threads)
    : state_(new State{{}, std::vector<State::Count>(threads), ThreadPool(threads), Scratch(1), Scratch(threads), {}}) {
}

Workspace::~Workspace() {
  for (Workspace* solo : state_->solos) delete solo;
  delete state_;
}

int Workspace::threads() const { return state_->pool.threads(); }

void Workspace::run(int64_t tasks, ThreadPool::Task task, const void* closure) {
  state_->pool.run(tasks, task, closure);
}

uint64_t Workspace::newCall() { return ++state_->calls.value; }

bool Workspace::joins(uint64_t call, int thread) { return std::exchange(state_->joined[thread].value, call) != call; }

void Workspace::readAheadWhenIdle(int thread, const void* start, int64_t bytes) {
  state_->pool.readAheadWhenIdle(thread, start, bytes);
}

Workspace* const* Workspace::solos() {
  state_->solos.reserve(threads());
  while (static_cast<int>(state_->solos.size()) < threads()) state_->solos.push_back(new Workspace(1));
  return state_->solos.data();
}

float* Workspace::sharedScratch(int64_t floats) { return *state_->shared.reserve(floats); }

float* const* Workspace::threadScratch(int64_t floats) { return state_->owned.reserve(floats); }

void preferHugePages([[maybe_unused]] void* start, [[maybe_unused]] int64_t bytes) {
#if defined(__linux__)
  const uintptr_t address = reinterpret_cast<uintptr_t>(start), mask = kHugePageBytes - 1;
  const uintptr_t first = (address + mask) & ~mask, end = (address + bytes) & ~mask;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif
}

}  // namespace offramp

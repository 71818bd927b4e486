#include "thread_pool.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "cpu.h"

namespace offramp {
namespace {

// Longer than the gap between two kernels of a step, and too short to notice on an idle machine.
constexpr std::chrono::microseconds kSpinTime{500};
// After this a waiting thread keeps offering its core, which the thread that it waits for may be queued on.
constexpr std::chrono::microseconds kYieldTime{20};

constexpr uint64_t rangeOf(uint64_t first, uint64_t end) { return end << 32 | first; }
constexpr uint32_t firstOf(uint64_t range) { return static_cast<uint32_t>(range); }
constexpr uint32_t endOf(uint64_t range) { return static_cast<uint32_t>(range >> 32); }
constexpr bool isEmpty(uint64_t range) { return firstOf(range) >= endOf(range); }

// Takes the first task, or returns -1.
int64_t claimFirst(std::atomic<uint64_t>& range) {
  for (uint64_t seen = range.load(std::memory_order_relaxed); !isEmpty(seen);) {
    if (range.compare_exchange_weak(seen, seen + 1, std::memory_order_acquire)) return firstOf(seen);
  }
  return -1;
}

// Takes some of the last tasks: half of them, but at least one and at most a few.
uint64_t claimLast(std::atomic<uint64_t>& range) {
  for (uint64_t seen = range.load(std::memory_order_relaxed); !isEmpty(seen);) {
    const uint32_t middle = endOf(seen) - std::clamp<uint32_t>((endOf(seen) - firstOf(seen)) / 2, 1, 4);
    if (range.compare_exchange_weak(seen, rangeOf(firstOf(seen), middle), std::memory_order_acquire)) {
      return rangeOf(middle, endOf(seen));
    }
  }
  return 0;
}

}  // namespace

// Gives up after kSpinTime.
template <typename Ready>
bool ThreadPool::spinUntil(Share& own, Ready ready) {
  for (std::chrono::steady_clock::time_point start;;) {
    for (int spin = 0; spin < 256; spin++) {
      if (ready()) return true;
      // The pause also spaces the fetches out to about what the memory can deliver.
      relaxCpu();
      for (int line = 0; line < 8 && own.ahead < own.aheadEnd; line++, own.ahead += 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(own.ahead));
      }
    }
    const auto now = std::chrono::steady_clock::now();
    if (start == decltype(start)()) start = now;
    if (now - start >= kSpinTime) return false;
    if (now - start >= kYieldTime) std::this_thread::yield();
  }
}

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  try {
    for (int thread = 1; thread < threads; thread++) workers_.emplace_back([this, thread] { work(thread); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::wakeSleepers() {
  std::lock_guard<std::mutex> lock(mutex_);
  wakings_++;
  wake_.notify_all();
}

void ThreadPool::stop() {
  stopping_ = true;
  wakeSleepers();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::readAheadWhenIdle(int thread, const void* start, int64_t bytes) {
  shares_[thread].ahead = reinterpret_cast<uintptr_t>(start);
  shares_[thread].aheadEnd = shares_[thread].ahead + bytes;
}

void ThreadPool::run(int64_t tasks, Task task, const void* closure) {
  if (tasks <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < tasks; index++) task(closure, index, 0);
    return;
  }
  if (tasks > UINT32_MAX) throw std::length_error("too many tasks in one kernel call");
  // Rounding up gives the calling thread, which starts first, any odd task.
  const auto firstOfShare = [&](int thread) { return (tasks * thread + threads() - 1) / threads(); };
  for (int thread = threads() - 1; thread >= 0; thread--) {
    shares_[thread].task = task;
    shares_[thread].closure = closure;
    shares_[thread].range.store(rangeOf(firstOfShare(thread), firstOfShare(thread + 1)), std::memory_order_release);
  }
  issued_ += tasks;
  // A worker that falls asleep just now misses this job, which the others then do.
  if (sleepers_.load(std::memory_order_relaxed) > 0) wakeSleepers();
  drain(0);
  const auto done = [this] {
    uint64_t finished = 0;
    for (const Share& share : shares_) finished += share.finished.load(std::memory_order_acquire);
    return finished == issued_;
  };
  while (!spinUntil(shares_[0], done)) std::this_thread::yield();
}

void ThreadPool::drain(int thread) {
  Share& own = shares_[thread];
  const auto report = [&own](uint64_t tasks) {
    own.finished.store(own.finished.load(std::memory_order_relaxed) + tasks, std::memory_order_release);
  };
  uint64_t finished = 0;
  for (int64_t index; (index = claimFirst(own.range)) >= 0; finished++) own.task(own.closure, index, thread);
  if (finished > 0) report(finished);
  for (int offset = 1; offset < threads(); offset++) {
    Share& other = shares_[(thread + offset) % threads()];
    for (uint64_t run; !isEmpty(run = claimLast(other.range)); report(endOf(run) - firstOf(run))) {
      const Task task = other.task;
      const void* closure = other.closure;
      for (uint32_t index = firstOf(run); index < endOf(run); index++) task(closure, index, thread);
    }
  }
}

void ThreadPool::work(int thread) {
  const FlushSubnormals flush;
  Share& own = shares_[thread];
  const auto hasWork = [&] { return stopping_ || !isEmpty(own.range.load(std::memory_order_relaxed)); };
  while (!stopping_) {
    if (!spinUntil(own, hasWork)) {
      std::unique_lock<std::mutex> lock(mutex_);
      sleepers_++;
      wake_.wait(lock, [&, seen = wakings_] { return wakings_ != seen || hasWork(); });
      sleepers_--;
    }
    drain(thread);
  }
}

}  // namespace offramp

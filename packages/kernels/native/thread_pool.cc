#include "thread_pool.h"

#include <chrono>
#include <stdexcept>

#include "cpu.h"

namespace offramp {
namespace {

// Longer than the gap between two kernels of a step, and too short to notice on an idle machine.
constexpr std::chrono::microseconds kSpinTime{500};

// Spins until `ready()`, or gives up after kSpinTime.
template <typename Ready>
bool spinUntil(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < 64; spin++) {
      if (ready()) return true;
      relaxCpu();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Takes one task from either end of a range, or returns -1.
int64_t claim(std::atomic<uint64_t>& range, bool fromFront) {
  uint64_t seen = range.load(std::memory_order_relaxed);
  for (;;) {
    const uint32_t first = static_cast<uint32_t>(seen), end = static_cast<uint32_t>(seen >> 32);
    if (first >= end) return -1;
    const uint64_t rest = fromFront ? seen + 1 : seen - (uint64_t{1} << 32);
    if (range.compare_exchange_weak(seen, rest, std::memory_order_acquire)) return fromFront ? first : end - 1;
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  try {
    for (int thread = 1; thread < threads; thread++) workers_.emplace_back([this, thread] { work(thread); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    std::lock_guard<std::mutex> lock(mutex_);
    stopping_ = true;
    jobs_++;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t tasks, Task task, const void* closure) {
  if (tasks <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < tasks; index++) task(closure, index, 0);
    return;
  }
  if (tasks > UINT32_MAX) throw std::length_error("too many tasks in one kernel call");
  task_ = task;
  closure_ = closure;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (int thread = 0; thread < threads(); thread++) {
    const uint64_t first = tasks * thread / threads(), end = tasks * (thread + 1) / threads();
    shares_[thread].range.store(end << 32 | first, std::memory_order_release);
  }
  jobs_++;
  if (sleepers_ > 0) {
    std::lock_guard<std::mutex> lock(mutex_);
    wake_.notify_all();
  }
  drain(0);
  while (!spinUntil([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) std::this_thread::yield();
}

void ThreadPool::drain(int thread) {
  int64_t finished = 0;
  for (int offset = 0; offset < threads(); offset++) {
    std::atomic<uint64_t>& range = shares_[(thread + offset) % threads()].range;
    for (int64_t index; (index = claim(range, offset == 0)) >= 0; finished++) task_(closure_, index, thread);
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::work(int thread) {
  const FlushSubnormals flush;
  for (uint64_t seen = 0;;) {
    const auto hasNews = [&] { return jobs_ != seen; };
    if (!spinUntil(hasNews)) {
      std::unique_lock<std::mutex> lock(mutex_);
      sleepers_++;
      wake_.wait(lock, hasNews);
      sleepers_--;
    }
    seen = jobs_;
    if (stopping_) return;
    drain(thread);
  }
}

}  // namespace offramp

#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace offramp {

// Persistent workers that spin briefly between jobs and then sleep. The calling thread works too, as thread 0.
//
// Each thread starts on its own contiguous share of a job's tasks, so successive kernels find their rows in that
// core's cache, and then takes tasks from the far end of the others' shares. A job ends when its tasks are done, not
// when every worker has seen it, so a worker that the system has descheduled holds up at most a few tasks.
//
// A job of a decoding step lasts 10 µs, and a cache line can take 0.3 µs to move between cores, so few lines move.
class ThreadPool {
 public:
  using Task = void (*)(const void* closure, int64_t task, int thread);

  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }
  void run(int64_t tasks, Task task, const void* closure);
  // Has the thread fetch this memory into its cache whenever it waits. Only that thread may call this.
  void readAheadWhenIdle(int thread, const void* start, int64_t bytes);

 private:
  struct Share {
    // The first unclaimed task in the low 32 bits, and the end in the high ones.
    alignas(128) std::atomic<uint64_t> range{0};
    // Read only after claiming a task, which proves that the job is still running.
    Task task = nullptr;
    const void* closure = nullptr;
    // Tasks that this thread has finished, in all jobs.
    alignas(128) std::atomic<uint64_t> finished{0};
    alignas(128) uintptr_t ahead = 0, aheadEnd = 0;
  };

  template <typename Ready>
  bool spinUntil(Share& own, Ready ready);
  void work(int thread);
  void drain(int thread);
  void wakeSleepers();
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  alignas(128) uint64_t issued_ = 0;
  alignas(128) std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  uint64_t wakings_ = 0;
  std::condition_variable wake_;
};

}  // namespace offramp

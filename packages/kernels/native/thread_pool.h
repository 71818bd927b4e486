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
// when every worker has seen it, so a worker that the system has descheduled holds up at most one task.
class ThreadPool {
 public:
  using Task = void (*)(const void* closure, int64_t task, int thread);

  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }
  void run(int64_t tasks, Task task, const void* closure);

 private:
  // The first unclaimed task in the low 32 bits, and the end in the high ones.
  struct alignas(128) Share {
    std::atomic<uint64_t> range{0};
  };

  void work(int thread);
  void drain(int thread);
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  // Read only after claiming a task, which proves that the job is still running.
  Task task_ = nullptr;
  const void* closure_ = nullptr;
  alignas(128) std::atomic<int64_t> unfinished_{0};
  alignas(128) std::atomic<uint64_t> jobs_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
};

}  // namespace offramp

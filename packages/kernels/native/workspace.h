#pragma once

#include <cstdint>

namespace offramp {

// The threads and scratch memory that kernels run with.
//
// Little here is inline, and kernels use no standard templates: the linker keeps one copy of an inline function, and
// could hand baseline code the one compiled for AVX-512.
class Workspace {
 public:
  explicit Workspace(int threads);
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  int threads() const;
  void run(int64_t tasks, void (*task)(const void* closure, int64_t task, int thread), const void* closure);
  // Calls body(task, thread) for every task. Each body is a lambda, so no two builds share a copy of this.
  template <typename Body>
  void forEach(int64_t tasks, const Body& body) {
    const auto call = [](const void* closure, int64_t task, int thread) {
      (*static_cast<const Body*>(closure))(task, thread);
    };
    run(tasks, call, &body);
  }
  // Lets threads set themselves up once in a call: `joins` is true the first time that a thread asks about it.
  uint64_t newCall();
  bool joins(uint64_t call, int thread);
  // Has the thread fetch this memory whenever it waits for the others or for work. Only that thread may call this.
  void readAheadWhenIdle(int thread, const void* start, int64_t bytes);
  // For each thread, a workspace of that thread alone, in which a task can call whole kernels.
  Workspace* const* solos();
  // Scratch memory starts on a cache line and is good until the next request for its kind. It only ever grows, so the
  // steady state allocates nothing.
  float* sharedScratch(int64_t floats);
  // A buffer for each thread. They never change hands, because moving a cache line between cores can take 250 ns.
  float* const* threadScratch(int64_t floats);

 private:
  struct State;
  State* state_;
};

constexpr int64_t kHugePageBytes = 2 << 20;

// Asks for huge pages under the whole ones in a range, where the system has them. Strided reads of a matrix otherwise
// spend much of their time on address translation.
void preferHugePages(void* start, int64_t bytes);

}  // namespace offramp

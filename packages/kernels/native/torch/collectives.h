// NCCL's calls on a session's tensors. src/nccl.ts and src/torch/addon.ts say what each function does.
//
// Every communicator of a process uses one stream, since NCCL's kernels can deadlock when they run side by side. So
// calls run in the order of the program, and cannot deadlock unless they would if each one blocked.
#pragma once

#include <ATen/DeviceAccelerator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "nccl_library.h"
#include "values.h"

namespace offramp {

class Collectives {
 public:
  enum class Kind { kAllReduce, kReduceScatter, kAllGather, kReduce, kBroadcast, kSend, kReceive };

  struct Transfer {
    Kind kind;
    int rank;
    at::Tensor source;
    at::Tensor target;
  };

  Collectives(Session& owner, std::unique_ptr<NcclLibrary> library) : session(owner), nccl(std::move(library)) {}

  ~Collectives() { abort(); }

  size_t join(const NcclLibrary::UniqueId& id, int size, int rank) {
    const c10::DeviceGuard onDevice(session.device);
    const std::lock_guard lock(mutex_);
    checkAlive();
    NcclLibrary::Communicator communicator = nullptr;
    nccl->check(nccl->commInitRank(&communicator, size, id, rank), "to join the other ranks");
    groups_.push_back({communicator, size});
    if (!watchdog_.joinable()) {
      // At a high priority, its kernels start as soon as there is room, and so overlap the ops'.
      stream_ = c10::impl::VirtualGuardImpl(session.device.type()).getStreamFromGlobalPool(session.device, true);
      nativeStream_ = stream_->native_handle();
      watchdog_ = std::thread([this] { watch(); });
    }
    return groups_.size() - 1;
  }

  int64_t start(size_t number, std::vector<Transfer> transfers) {
    const c10::DeviceGuard onDevice(session.device);
    const std::lock_guard lock(mutex_);
    checkAlive();
    const Group& group = groups_.at(number);
    for (const Transfer& transfer : transfers) checkBuffers(transfer, group.size);
    // Nobody waits for a send.
    while (!works_.empty() && works_.front().done.query()) works_.pop_front();

    // The ops that are queued may still write a source, or use the memory that a target has been given.
    c10::Event ready(session.device.type());
    ready.record(streamOfOps());
    ready.block(*stream_);
    Work& work = works_.emplace_back(Work{++started_, c10::Event(session.device.type()), std::move(transfers)});
    nccl->check(nccl->groupStart(), "to start a collective");
    NcclLibrary::Result result = NcclLibrary::kSuccess;
    for (const Transfer& transfer : work.transfers) {
      if (result == NcclLibrary::kSuccess) result = enqueue(transfer, group.communicator);
    }
    // The group has to be closed even after an error. Only this launches its kernels.
    const NcclLibrary::Result launched = nccl->groupEnd();
    nccl->check(result == NcclLibrary::kSuccess ? launched : result, "to start a collective");
    work.done.record(*stream_);
    return work.number;
  }

  // The allocator gives a freed tensor's memory to later ops. Those now come after the work, so it can let go.
  void wait(int64_t number) {
    for (; !works_.empty() && works_.front().number <= number; works_.pop_front()) {
      works_.front().done.block(streamOfOps());
    }
  }

  void abort() {
    {
      const std::lock_guard lock(mutex_);
      abortAll();
    }
    aborted_.notify_all();
    if (watchdog_.joinable()) watchdog_.join();
  }

  Session& session;
  const std::unique_ptr<NcclLibrary> nccl;

 private:
  struct Group {
    NcclLibrary::Communicator communicator;
    int size;
  };

  // Holds its tensors, so that their memory is not used again while NCCL has it.
  struct Work {
    int64_t number;
    c10::Event done;
    std::vector<Transfer> transfers;
  };

  c10::Stream streamOfOps() const { return at::accelerator::getCurrentStream(session.device.index()); }

  void checkAlive() const {
    session.checkSound();
    if (isAborted_) throw std::runtime_error("NCCL has been shut down");
  }

  static void checkBuffers(const Transfer& transfer, int size) {
    const auto& [kind, rank, source, target] = transfer;
    for (const at::Tensor* tensor : {&source, &target}) {
      if (tensor->scalar_type() != at::kFloat || !tensor->is_contiguous()) {
        throw std::invalid_argument("expected consecutive fp32 numbers");
      }
    }
    if (source.numel() * (kind == Kind::kAllGather ? size : 1) !=
        target.numel() * (kind == Kind::kReduceScatter ? size : 1)) {
      throw std::invalid_argument("a collective's source does not fit its target");
    }
  }

  NcclLibrary::Result enqueue(const Transfer& transfer, NcclLibrary::Communicator communicator) const {
    constexpr int kFloat = NcclLibrary::kFloat, kSum = NcclLibrary::kSum;
    const auto& [kind, rank, source, target] = transfer;
    const void* from = source.const_data_ptr();
    void* to = target.mutable_data_ptr();
    // Where the two differ, NCCL counts one rank's share.
    const size_t count = std::min(source.numel(), target.numel());
    switch (kind) {
      case Kind::kAllReduce:
        return nccl->allReduce(from, to, count, kFloat, kSum, communicator, nativeStream_);
      case Kind::kReduceScatter:
        return nccl->reduceScatter(from, to, count, kFloat, kSum, communicator, nativeStream_);
      case Kind::kAllGather:
        return nccl->allGather(from, to, count, kFloat, communicator, nativeStream_);
      case Kind::kReduce:
        return nccl->reduce(from, to, count, kFloat, kSum, rank, communicator, nativeStream_);
      case Kind::kBroadcast:
        return nccl->broadcast(from, to, count, kFloat, rank, communicator, nativeStream_);
      case Kind::kSend:
        return nccl->send(from, count, kFloat, rank, communicator, nativeStream_);
      default:
        return nccl->receive(to, count, kFloat, rank, communicator, nativeStream_);
    }
  }

  // In one group, or one communicator would wait for the kernels of the next.
  void abortAll() {
    if (std::exchange(isAborted_, true) || groups_.empty()) return;
    nccl->groupStart();
    for (const Group& group : groups_) nccl->commAbort(group.communicator);
    nccl->groupEnd();
  }

  // After a fault of the network, kernels wait for ever, and the main thread with them. An abort makes them give up.
  void watch() {
    std::unique_lock lock(mutex_);
    while (!aborted_.wait_for(lock, std::chrono::seconds(1), [this] { return isAborted_; })) {
      for (const Group& group : groups_) {
        NcclLibrary::Result state = NcclLibrary::kSuccess;
        const NcclLibrary::Result asked = nccl->commGetAsyncError(group.communicator, &state);
        if (asked == NcclLibrary::kSuccess && state == NcclLibrary::kSuccess) continue;
        // First, so that nothing which those kernels leave behind can be read.
        session.spoil(nccl->describe(asked == NcclLibrary::kSuccess ? state : asked, "during a collective"));
        return abortAll();
      }
    }
  }

  std::optional<c10::Stream> stream_;
  NcclLibrary::Stream nativeStream_ = nullptr;
  std::deque<Work> works_;
  int64_t started_ = 0;
  std::thread watchdog_;
  // Guards the three below, and every use of a communicator.
  std::mutex mutex_;
  std::vector<Group> groups_;
  bool isAborted_ = false;
  std::condition_variable aborted_;
};

namespace collectives {

inline Collectives& of(Call& call) { return *static_cast<Collectives*>(call.data); }

inline NcclLibrary::UniqueId& idIn(Call& call) {
  const at::Tensor words = call.borrow(call.arguments[0], {sizeof(NcclLibrary::UniqueId) / sizeof(int32_t)});
  return *static_cast<NcclLibrary::UniqueId*>(words.mutable_data_ptr());
}

inline napi_value version(Call& call) {
  int code = 0;
  of(call).nccl->check(of(call).nccl->getVersion(&code), "to give its version");
  return call.fromNumber(code);
}

inline napi_value uniqueId(Call& call) {
  of(call).nccl->check(of(call).nccl->getUniqueId(&idIn(call)), "to make an id for a group");
  return nullptr;
}

inline napi_value join(Call& call) {
  return call.fromNumber(of(call).join(idIn(call), call.integer(call.arguments[1]), call.integer(call.arguments[2])));
}

inline napi_value start(Call& call) {
  const Session& session = of(call).session;
  const auto kinds = call.integers(call.arguments[1]), ranks = call.integers(call.arguments[2]);
  const auto sources = call.tensors(session, call.arguments[3]), targets = call.tensors(session, call.arguments[4]);
  std::vector<Collectives::Transfer> transfers;
  for (size_t at = 0; at < kinds.size(); at++) {
    const auto kind = static_cast<Collectives::Kind>(kinds[at]);
    transfers.push_back({kind, static_cast<int>(ranks.at(at)), sources.at(at), targets.at(at)});
  }
  return call.fromNumber(of(call).start(call.integer(call.arguments[0]), std::move(transfers)));
}

inline napi_value wait(Call& call) {
  of(call).wait(call.integer(call.arguments[0]));
  return nullptr;
}

inline napi_value abort(Call& call) {
  of(call).abort();
  return nullptr;
}

// Undefined if the wheel has no NCCL.
inline napi_value open(Call& call) {
  auto library = NcclLibrary::find();
  if (!library) return nullptr;
  auto* self = new Collectives(call.session(), std::move(library));
  // Hooks run before the thread's sessions are freed.
  Call::check(napi_add_env_cleanup_hook(
                  call.env, [](void* data) { delete static_cast<Collectives*>(data); }, self),
              "room for a hook");
  napi_value object;
  Call::check(napi_create_object(call.env, &object), "room for an object");
  define<version>(call.env, object, "version", self);
  define<uniqueId>(call.env, object, "uniqueId", self);
  define<join>(call.env, object, "join", self);
  define<start>(call.env, object, "start", self);
  define<wait>(call.env, object, "wait", self);
  define<abort>(call.env, object, "abort", self);
  return object;
}

}  // namespace collectives
}  // namespace offramp

// The few functions of NCCL that the collectives need. They are declared here, and looked up at run time, because
// nccl.h needs CUDA's headers and many wheels have no NCCL. RCCL has the same names and numbers.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "gpus.h"

namespace offramp {

class NcclLibrary {
 public:
  using Result = int;
  using Communicator = void*;
  using Stream = void*;
  struct UniqueId {
    char bytes[128];
  };
  // ncclSuccess, ncclSum and ncclFloat32.
  static constexpr int kSuccess = 0;
  static constexpr int kSum = 0;
  static constexpr int kFloat = 7;

  // Null if the wheel has none. It loads nothing: symbols are sought in libtorch and in all that this depends on.
  static std::unique_ptr<NcclLibrary> find() {
    const bool hasNccl = pinnedAddon() && dlsym(pinnedAddon(), "ncclGetVersion");
    return hasNccl ? std::make_unique<NcclLibrary>() : nullptr;
  }

  std::string describe(Result result, const std::string& doing) const {
    // The last warning is the process's, whichever communicator is given.
    const char* warning = getLastError(nullptr);
    const std::string detail = warning && *warning ? std::string(". Its last warning was: ") + warning : "";
    return "NCCL failed " + doing + ": " + getErrorString(result) + detail;
  }

  void check(Result result, const char* doing) const {
    if (result != kSuccess) throw std::runtime_error(describe(result, doing));
  }

 private:
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  static Symbol symbol(const char* name) {
    void* address = dlsym(pinnedAddon(), name);
    if (!address) throw std::runtime_error(std::string("PyTorch's NCCL has no ") + name);
    return {address};
  }

 public:
  using Reduction = Result(const void* from, void* to, size_t count, int type, int operation, Communicator, Stream);

  Result (*const getVersion)(int*) = symbol("ncclGetVersion");
  const char* (*const getErrorString)(Result) = symbol("ncclGetErrorString");
  const char* (*const getLastError)(Communicator) = symbol("ncclGetLastError");
  Result (*const getUniqueId)(UniqueId*) = symbol("ncclGetUniqueId");
  Result (*const commInitRank)(Communicator*, int size, UniqueId, int rank) = symbol("ncclCommInitRank");
  Result (*const commGetAsyncError)(Communicator, Result*) = symbol("ncclCommGetAsyncError");
  Result (*const commAbort)(Communicator) = symbol("ncclCommAbort");
  Result (*const groupStart)() = symbol("ncclGroupStart");
  Result (*const groupEnd)() = symbol("ncclGroupEnd");
  Reduction* const allReduce = symbol("ncclAllReduce");
  Reduction* const reduceScatter = symbol("ncclReduceScatter");
  Result (*const allGather)(const void* from, void* to, size_t count, int type, Communicator,
                            Stream) = symbol("ncclAllGather");
  Result (*const reduce)(const void* from, void* to, size_t count, int type, int operation, int root, Communicator,
                         Stream) = symbol("ncclReduce");
  Result (*const broadcast)(const void* from, void* to, size_t count, int type, int root, Communicator,
                            Stream) = symbol("ncclBroadcast");
  Result (*const send)(const void* from, size_t count, int type, int peer, Communicator, Stream) = symbol("ncclSend");
  Result (*const receive)(void* to, size_t count, int type, int peer, Communicator, Stream) = symbol("ncclRecv");
};

}  // namespace offramp

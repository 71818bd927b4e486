// Lists the GPUs. ATen gives their names only through CUDA's or HIP's headers, which the build must not need, so the
// few functions of the drivers' C interfaces are looked up as it runs. None of this makes a context on a GPU.
#pragma once

#include <ATen/DeviceAccelerator.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <dlfcn.h>

#include <string>
#include <vector>

namespace offramp {

// A handle on this addon, through which the libraries that it links can be searched. It also keeps them loaded: Node
// closes an addon when the worker thread that loaded it ends, while ATen's own threads live on.
inline void* pinnedAddon() {
  static void* const handle = [] {
    static const char inside = 0;
    Dl_info self;
    return dladdr(&inside, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NODELETE) : nullptr;
  }();
  return handle;
}

// Calls the driver's function, which CUDA and HIP declare alike. One that is missing or fails writes no results.
template <typename... Arguments>
void askDriver(const char* cudaName, const char* hipName, Arguments... arguments) {
  const bool isHip = at::detail::getCUDAHooks().hasROCM();
  static void* const library = isHip ? pinnedAddon() : dlopen("libcuda.so.1", RTLD_LAZY);
  const char* name = isHip ? hipName : cudaName;
  void* function = library && name ? dlsym(library, name) : nullptr;
  if (function) reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

// What the driver does not tell is empty or 0, as all of it is on Apple's GPUs.
struct Gpu {
  std::string name;
  size_t bytes = 0;
  std::string uuid;
};

inline Gpu describeGpu(int index) {
  Gpu gpu;
  int device = -1;
  askDriver("cuDeviceGet", "hipDeviceGet", &device, index);
  if (device < 0) return gpu;
  char name[256] = {};
  askDriver("cuDeviceGetName", "hipDeviceGetName", +name, int{sizeof(name) - 1}, device);
  gpu.name = name;
  askDriver("cuDeviceTotalMem_v2", "hipDeviceTotalMem", &gpu.bytes, device);
  // Not HIP's, which many cards leave alike.
  unsigned long long uuid[2] = {};
  askDriver("cuDeviceGetUuid_v2", nullptr, +uuid, device);
  if (uuid[0] || uuid[1]) gpu.uuid = std::to_string(uuid[0]) + "-" + std::to_string(uuid[1]);
  return gpu;
}

struct GpuList : c10::WarningHandler {
  GpuList() {
    // ATen prints why it found none, unless it has a handler.
    const c10::WarningUtils::WarningHandlerGuard guard(this);
    const int count = at::accelerator::deviceCount();
    for (int index = 0; index < count; index++) gpus.push_back(describeGpu(index));
    askDriver("cuDriverGetVersion", "hipDriverGetVersion", &driverVersion);
  }

  void process(const c10::Warning& heard) override { warning = heard.msg(); }

  std::vector<Gpu> gpus;
  int driverVersion = 0;
  std::string warning;
};

}  // namespace offramp

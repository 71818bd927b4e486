// Maps files of packed matrices, and checks them. src/native/addon.ts lists the same functions.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "binding.h"

#if defined(_WIN32)
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace offramp {
namespace {

struct Mapping {
  void* start;
  size_t bytes;
};

// Both systems map copy-on-write. Processes share the pages, and a stray write can neither crash one nor reach the
// file.
#if defined(_WIN32)

Mapping mapWhole(const std::string& path) {
  std::wstring wide(MultiByteToWideChar(CP_UTF8, 0, path.c_str(), -1, nullptr, 0), L'\0');
  MultiByteToWideChar(CP_UTF8, 0, path.c_str(), -1, wide.data(), static_cast<int>(wide.size()));
  const HANDLE file = CreateFileW(wide.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr,
                                  OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  LARGE_INTEGER size = {};
  const bool isOpen = file != INVALID_HANDLE_VALUE && GetFileSizeEx(file, &size);
  const HANDLE section = isOpen ? CreateFileMappingW(file, nullptr, PAGE_WRITECOPY, 0, 0, nullptr) : nullptr;
  void* start = section ? MapViewOfFile(section, FILE_MAP_COPY, 0, 0, 0) : nullptr;
  const DWORD error = GetLastError();
  if (section) CloseHandle(section);
  if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
  if (!start) throw std::system_error(static_cast<int>(error), std::system_category(), path);
  return {start, static_cast<size_t>(size.QuadPart)};
}

void unmap(Mapping mapping) { UnmapViewOfFile(mapping.start); }

#else

Mapping mapWhole(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  struct stat status = {};
  void* start = MAP_FAILED;
  if (file >= 0 && fstat(file, &status) == 0)
    start = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0);
  const int error = errno;
  if (file >= 0) close(file);
  if (start == MAP_FAILED) throw std::system_error(error, std::generic_category(), path);
  // Pages that have to come from the disk are then read as huge ones, on file systems that have those.
  preferHugePages(start, status.st_size);
  return {start, static_cast<size_t>(status.st_size)};
}

void unmap(Mapping mapping) { munmap(mapping.start, mapping.bytes); }

#endif

// Brings pages in without a fault for each. False if the disk cannot give them, where touching one would be a SIGBUS.
bool pageIn([[maybe_unused]] const void* start, [[maybe_unused]] size_t bytes) {
#if defined(__linux__)
  // MADV_POPULATE_READ, which older headers lack. Kernels before 5.14 answer EINVAL.
  constexpr int kPopulateRead = 22;
  const uintptr_t address = reinterpret_cast<uintptr_t>(start), first = address - address % sysconf(_SC_PAGESIZE);
  return madvise(reinterpret_cast<void*>(first), address + bytes - first, kPopulateRead) == 0 || errno != EFAULT;
#else
  return true;
#endif
}

napi_value mapFile(Call& call) {
  const napi_value name = call.next();
  size_t length = 0;
  Call::check(napi_get_value_string_utf8(call.env, name, nullptr, 0, &length) == napi_ok, "path", "a string");
  std::string path(length, '\0');
  napi_get_value_string_utf8(call.env, name, path.data(), length + 1, nullptr);
  const Mapping mapping = mapWhole(path);
  const napi_finalize release = [](napi_env, void* start, void* bytes) {
    unmap({start, reinterpret_cast<size_t>(bytes)});
  };
  // Node 20 has no larger external buffers.
  napi_value buffer = nullptr;
  if (mapping.bytes > UINT32_MAX ||
      napi_create_external_arraybuffer(call.env, mapping.start, mapping.bytes, release,
                                       reinterpret_cast<void*>(mapping.bytes), &buffer) != napi_ok) {
    unmap(mapping);
    throw std::runtime_error("could not make a buffer of " + path);
  }
  return buffer;
}

// One to one in each argument, so that a change to a single word always reaches the end of its chain.
inline uint64_t mix(uint64_t state, uint64_t word) {
  const uint64_t product = (state ^ word) * 0x9e3779b97f4a7c15;
  return product << 29 | product >> 35;
}

// Eight chains hide the multiplier's latency, so this runs about as fast as memory does.
uint64_t checksumOfChunk(const float* words, int64_t count, uint64_t seed) {
  constexpr int kChains = 8, kStep = 2 * kChains;
  uint64_t chains[kChains] = {1, 2, 3, 4, 5, 6, 7, 8};
  int64_t at = 0;
  for (; at + kStep <= count; at += kStep) {
#pragma GCC unroll 8
    for (int chain = 0; chain < kChains; chain++) {
      uint64_t pair;
      std::memcpy(&pair, words + at + 2 * chain, sizeof pair);
      chains[chain] = mix(chains[chain], pair);
    }
  }
  uint64_t sum = mix(seed, 0);
  for (; at < count; at++) {
    uint32_t word;
    std::memcpy(&word, words + at, sizeof word);
    sum = mix(sum, word);
  }
#pragma GCC unroll 8
  for (int chain = 0; chain < kChains; chain++) sum = mix(sum, chains[chain]);
  return sum;
}

// 53 bits that show damage, though not forgery, and are the same on any number of threads. -1 if a page is unreadable.
napi_value checksum(Call& call) {
  constexpr int64_t kChunkWords = 1 << 17;
  Engine& engine = call.engine();
  const int64_t count = call.size("count");
  const float* words = call.floats("words", {count});
  std::atomic<uint64_t> sum = 0;
  std::atomic<bool> isReadable = true;
  engine.workspace.forEach((count + kChunkWords - 1) / kChunkWords, [&](int64_t chunk, int) {
    const float* first = words + chunk * kChunkWords;
    const int64_t length = std::min(kChunkWords, count - chunk * kChunkWords);
    if (pageIn(first, length * sizeof(float))) {
      sum += checksumOfChunk(first, length, chunk);
    } else {
      isReadable = false;
    }
  });
  return toNumber(call, isReadable ? static_cast<double>((sum ^ sum >> 53) & ((uint64_t{1} << 53) - 1)) : -1);
}

}  // namespace

bool defineMappedFiles(napi_env env, napi_value exports) {
  return defineFunctions(env, exports, {{"mapFile", guarded<mapFile>}, {"checksum", guarded<checksum>}});
}

}  // namespace offramp

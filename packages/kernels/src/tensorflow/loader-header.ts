/**
 * A C++ header, compiled ahead of the binding's own sources, that makes them open libtensorflow at run time instead of
 * linking to it. `functions` are the names of the C API that they call.
 *
 * A current libtensorflow often needs a newer libstdc++ than the one that Node has already loaded, and a process's
 * libraries are normally one of each name. Loading it by hand allows a second try, in a linker namespace of its own.
 */
export function loaderHeader(libraryPath: string, functions: readonly string[]): string {
  return `
#include <dlfcn.h>
#include <node_api.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

namespace offramp {

constexpr const char* kLibraryPath = ${JSON.stringify(libraryPath)};
constexpr const char* kFunctions[] = {${functions.map((name) => `"${name}"`).join(", ")}};
inline void* library = nullptr;

#ifdef __GLIBC__
inline void* OpenInOwnNamespace() {
  // The namespace gets a second copy of the C library, which needs preparing before anything else uses it.
  void* libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
  Lmid_t space;
  if (!libc || dlinfo(libc, RTLD_DI_LMID, &space) != 0) return nullptr;

  // Both copies number thread-specific keys from 0, into the same slots of a thread. Leave the lower half to Node.
  auto create_key = reinterpret_cast<decltype(&pthread_key_create)>(dlsym(libc, "pthread_key_create"));
  if (!create_key) {
    // It was in a library of its own before glibc 2.34.
    void* threads = dlmopen(space, "libpthread.so.0", RTLD_NOW);
    if (!threads) return nullptr;
    create_key = reinterpret_cast<decltype(create_key)>(dlsym(threads, "pthread_key_create"));
  }
  pthread_key_t key;
  for (int count = 0; count < 512; count++) create_key(&key, nullptr);

  // It points at Node's array of environment variables, which Node frees when the array grows.
  size_t count = 0;
  while (environ[count]) count++;
  char** variables = new char*[count + 1]();
  for (size_t index = 0; index < count; index++) variables[index] = strdup(environ[index]);
  *static_cast<char***>(dlsym(libc, "environ")) = variables;

  return dlmopen(space, kLibraryPath, RTLD_LAZY);
}
#endif

// Returns what went wrong, or nothing.
inline std::string Open() {
  if (!library) library = dlopen(kLibraryPath, RTLD_LAZY);
  if (!library) {
    std::string error = dlerror();
#ifdef __GLIBC__
    if (error.find("libstdc++") != std::string::npos) library = OpenInOwnNamespace();
#endif
    if (!library) return error;
  }
  for (const char* name : kFunctions) {
    if (!dlsym(library, name)) return std::string(kLibraryPath) + " lacks " + name;
  }
  return "";
}

}  // namespace offramp

#define OFFRAMP_FIND(name, type) \\
  ([] { static auto found = reinterpret_cast<type>(dlsym(offramp::library, #name)); return found; }())
${functions.map(redirect).join("\n")}

#undef NAPI_MODULE
#define NAPI_MODULE(name, initialise)                       \\
  NAPI_MODULE_INIT() {                                      \\
    const std::string error = offramp::Open();              \\
    if (error.empty()) return initialise(env, exports);     \\
    napi_throw_error(env, nullptr, error.c_str());          \\
    return nullptr;                                         \\
  }
`;
}

/** A macro that sends calls of a function to the library that was opened. */
function redirect(name: string): string {
  // This one has a C++ overload, so its name alone does not give its type.
  const type =
    name === "TFE_NewTensorHandle" ? "TFE_TensorHandle* (*)(const TF_Tensor*, TF_Status*)" : `decltype(&${name})`;
  return `#define ${name}(...) OFFRAMP_FIND(${name}, ${type})(__VA_ARGS__)`;
}

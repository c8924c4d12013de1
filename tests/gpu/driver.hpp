#pragma once

// The tests' own calls to the CUDA driver, or to the mock in its place.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

namespace sennit::test {

/// The arguments must have the types that the function takes. Returns its error, or -1 if there is none such.
template <typename... Arguments>
int try_driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

template <typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const int error = try_driver(name, arguments...);
  if (error == 0) return;
  std::printf("FAILED: %s gives error %d\n", name, error);
  std::exit(1);
}

inline int count_gpus() {
  int count = 0;
  return try_driver("cuInit", 0U) == 0 && try_driver("cuDeviceGetCount", &count) == 0 ? count : 0;
}

/// Gives the thread a GPU's primary context. Sennit must also work on a thread that has none.
class InContext {
 public:
  explicit InContext(int gpu = 0) {
    call_driver("cuInit", 0U);
    call_driver("cuDevicePrimaryCtxRetain", &context_, gpu);
    call_driver("cuCtxPushCurrent_v2", context_);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() { try_driver("cuCtxPopCurrent_v2", &context_); }

 private:
  void* context_ = nullptr;
};

inline std::vector<std::byte> contents_of(std::span<const std::byte> on_gpu, int gpu = 0) {
  const InContext current(gpu);
  std::vector<std::byte> bytes(on_gpu.size());
  call_driver("cuMemcpy", bytes.data(), on_gpu.data(), bytes.size());
  return bytes;
}

/// Memory of a GPU's. The mock's is then such that the CPU cannot touch it.
struct OnGpu {
  explicit OnGpu(std::size_t size, int its_gpu = 0) : gpu(its_gpu) {
    setenv("TEST_GPU_GUARDED", "1", 0);
    const InContext current(gpu);
    void* start = nullptr;
    call_driver("cuMemAlloc_v2", &start, size);
    bytes = {static_cast<std::byte*>(start), size};
  }
  explicit OnGpu(std::span<const std::byte> contents, int its_gpu = 0) : OnGpu(contents.size(), its_gpu) {
    start_to_fill(contents);
    const InContext current(gpu);
    call_driver("cuCtxSynchronize");
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    const InContext current(gpu);
    try_driver("cuMemFree_v2", bytes.data());
  }

  /// As cudaMemcpy does, which may return before the bytes are there.
  void start_to_fill(std::span<const std::byte> contents) const {
    const InContext current(gpu);
    call_driver("cuMemcpy", bytes.data(), contents.data(), contents.size());
  }

  int gpu;
  std::span<std::byte> bytes;
};

}  // namespace sennit::test

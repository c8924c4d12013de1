#pragma once

// What shmemx_device.hpp needs of a GPU, or of the host's threads in its place.

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#include <cuda/atomic>
#define SENNIT_DEVICE __device__
#define SENNIT_ANYWHERE __host__ __device__
#else
#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#define SENNIT_DEVICE
#define SENNIT_ANYWHERE
#endif

namespace sennit::device {

/// The threads that make a call together. All must make it, with the same arguments, and all get its status.
struct Thread {
  SENNIT_DEVICE unsigned rank() const { return 0; }
  SENNIT_DEVICE unsigned size() const { return 1; }
  SENNIT_DEVICE void sync() const {}
  /// Also a sync(). All get the first thread's value.
  SENNIT_DEVICE std::uint64_t share(std::uint64_t value) const { return value; }
};

#ifdef __CUDACC__

struct Block {
  __device__ unsigned rank() const {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  }
  __device__ unsigned size() const { return blockDim.x * blockDim.y * blockDim.z; }
  __device__ void sync() const { __syncthreads(); }
  __device__ std::uint64_t share(std::uint64_t value) const {
    __shared__ std::uint64_t first;
    if (rank() == 0) first = value;
    sync();
    value = first;
    sync();
    return value;
  }
};

/// All 32 lanes.
struct Warp {
  __device__ unsigned rank() const { return Block().rank() % 32; }
  __device__ unsigned size() const { return 32; }
  __device__ void sync() const { __syncwarp(); }
  __device__ std::uint64_t share(std::uint64_t value) const {
    sync();
    return __shfl_sync(~0U, static_cast<unsigned long long>(value), 0);
  }
};

using Stream = cudaStream_t;

namespace platform {

using cuda::std::memory_order_acquire, cuda::std::memory_order_relaxed, cuda::std::memory_order_release;
template <typename T>
using SystemWord = cuda::atomic_ref<T, cuda::thread_scope_system>;
template <typename T>
using DeviceWord = cuda::atomic_ref<T, cuda::thread_scope_device>;

__device__ inline void system_fence() { __threadfence_system(); }
__device__ inline void pause() { __nanosleep(100); }
__device__ inline std::uint64_t nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

inline constexpr unsigned launched_threads = 256;
template <typename Work>
__global__ void __launch_bounds__(launched_threads) run_blocks(Work work) {
  work(Block(), blockIdx.x, gridDim.x);
}
template <typename Work>
bool launch(Stream stream, Work work, unsigned blocks) {
  void* arguments[] = {&work};
  return cudaLaunchKernel(run_blocks<Work>, dim3(blocks), dim3(launched_threads), arguments, 0, stream) ==
         cudaSuccess;
}

}  // namespace platform

#else

/// Runs what it is given later, in order.
using Stream = std::function<void(std::function<void()>)>;

namespace platform {

using std::memory_order_acquire, std::memory_order_relaxed, std::memory_order_release;
template <typename T>
using SystemWord = std::atomic_ref<T>;
template <typename T>
using DeviceWord = std::atomic_ref<T>;

inline void system_fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }
inline void pause() { std::this_thread::yield(); }
inline std::uint64_t nanoseconds() {
  return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                    std::chrono::nanoseconds(1));
}

template <typename Work>
bool launch(const Stream& stream, Work work, unsigned blocks) {
  for (unsigned block = 0; block < blocks; ++block) stream([=] { work(Thread(), block, blocks); });
  return true;
}

}  // namespace platform

#endif

namespace platform {

template <typename T>
SENNIT_DEVICE T load(T& word) {
  return SystemWord<T>(word).load(memory_order_acquire);
}

template <typename T>
SENNIT_DEVICE void store(T& word, T value) {
  SystemWord<T>(word).store(value, memory_order_release);
}

}  // namespace platform

}  // namespace sennit::device

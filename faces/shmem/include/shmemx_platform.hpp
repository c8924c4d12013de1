#pragma once

// What shmemx_device.hpp needs of a GPU, or of the host's threads in its place.

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#include <cuda/atomic>
#define SENNIT_DEVICE __device__
#else
#include <atomic>
#include <chrono>
#include <thread>
#define SENNIT_DEVICE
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
/// Not a block's shared memory, nor a thread's own.
__device__ inline bool host_can_reach(const void* address) { return __isGlobal(address) != 0; }

}  // namespace platform

#else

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
/// A thread sets this to have its buffers treated as a block's shared memory.
inline thread_local bool buffers_are_private = false;
inline bool host_can_reach(const void* /*address*/) { return !buffers_are_private; }

}  // namespace platform

#endif

}  // namespace sennit::device

#pragma once

// Runs a case as a kernel: on the GPU under nvcc, and else on threads of the host.

#include <cstdio>
#include <cstdlib>

#include "cases.hpp"
#include "driver.hpp"

#ifndef __CUDACC__
#include <barrier>
#include <functional>
#include <vector>
#endif

namespace sennit::test {

#ifdef __CUDACC__

using device::Block;  // And not the collectives'.

inline constexpr const char* device_name = "GPU";

inline void check_cuda(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("CUDA: %s\n", cudaGetErrorString(error));
  std::exit(1);
}

inline int device_kind() { return SHMEMX_DEVICE_CUDA; }

inline Tally* make_tally() {
  Tally* tally = nullptr;
  check_cuda(cudaHostAlloc(&tally, sizeof *tally, cudaHostAllocMapped));
  return tally;
}

template <typename Group, typename Case>
__global__ void kernel(const __grid_constant__ Case work, Scene scene) {
  work(Group(), scene);
}

template <typename Group, typename Case, typename Meanwhile>
void run_kernel(Case work, const Scene& scene, Meanwhile meanwhile) {
  kernel<Group><<<1, std::is_same_v<Group, Thread> ? 1
                     : std::is_same_v<Group, Warp> ? 32
                                                   : 256>>>(work, scene);
  check_cuda(cudaGetLastError());
  meanwhile();
  check_cuda(cudaDeviceSynchronize());
}

template <typename Queue>
bool with_stream(Queue queue) {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const bool queued = queue(stream);
  check_cuda(cudaStreamSynchronize(stream));
  check_cuda(cudaStreamDestroy(stream));
  return queued;
}

#else

inline constexpr const char* device_name = "host threads";

template <unsigned count>
struct Threads {
  struct Common {
    std::barrier<> barrier{count};
    std::uint64_t first = 0;
  };

  [[nodiscard]] unsigned rank() const { return own_rank; }
  [[nodiscard]] static unsigned size() { return count; }
  void sync() const { common->barrier.arrive_and_wait(); }
  [[nodiscard]] std::uint64_t share(std::uint64_t value) const {
    if (own_rank == 0) common->first = value;
    sync();
    value = common->first;
    sync();
    return value;
  }

  unsigned own_rank;
  Common* common;
};
using Warp = Threads<2>;
using Block = Threads<4>;

/// With a mock driver, the host's threads can play kernels on its memory.
inline int device_kind() {
  return std::getenv("TEST_GPU_MOCKED") != nullptr ? SHMEMX_DEVICE_CUDA : SHMEMX_DEVICE_HOST_THREADS;
}

inline Tally* make_tally() {
  static Tally tally;
  return &tally;
}

template <typename Group, typename Case, typename Meanwhile>
void run_kernel(Case work, const Scene& scene, Meanwhile meanwhile) {
  std::function<void()> kernel = [&] {
    if constexpr (std::is_same_v<Group, Thread>) {
      work(Thread(), scene);
    } else {
      typename Group::Common common;
      std::vector<std::jthread> threads;
      for (unsigned rank = 0; rank < Group::size(); ++rank)
        threads.emplace_back([&, rank] { work(Group{rank, &common}, scene); });
    }
  };
  if (device_kind() == SHMEMX_DEVICE_HOST_THREADS) {
    const std::jthread thread(kernel);
    return meanwhile();
  }
  call_driver(
      "cuLaunchHostFunc", nullptr, +[](void* it) { (*static_cast<decltype(kernel)*>(it))(); }, &kernel);
  meanwhile();
  call_driver("cuCtxSynchronize");
}

template <typename Queue>
bool with_stream(Queue queue) {
  std::vector<std::function<void()>> kernels;
  const bool queued = queue([&](std::function<void()> kernel) { kernels.push_back(std::move(kernel)); });
  for (const auto& kernel : kernels) kernel();
  return queued;
}

#endif

}  // namespace sennit::test

// A kernel on PE 0 takes tickets from PE 1 until that is killed. It gets a status and no made-up ticket, and
// another kernel can then run. docs/gpu.md says when CUDA does not promise that.
//
//   nvcc -std=c++17 -arch=sm_80 $(pkg-config --cflags --libs sennit-shmem) outlive.cu -o outlive
//   mpirun --runtime-options recoverable -n 2 ./outlive

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <shmemx_device.hpp>

namespace gpu = sennit::device;

__global__ void take_tickets(shmemx_device_t device, std::uint64_t* counter, std::uint64_t* last) {
  for (;;) {
    const auto ticket = gpu::fetch_atomic(gpu::Thread(), device, counter, gpu::Change::add, 1, 1);
    if (!ticket.read(*last)) return void(printf("the kernel stops with status %d\n", ticket.status()));
  }
}

__global__ void save_state(const std::uint64_t* last) {
  printf("the last true ticket was %llu\n", static_cast<unsigned long long>(*last));
}

int main() {
  shmem_init();
  shmemx_device_t device = nullptr;
  if (shmem_n_pes() != 2 || cudaSetDevice(0) != cudaSuccess ||
      shmemx_device_init(SHMEMX_DEVICE_CUDA, 1 << 20, &device) != SHMEMX_OK) {
    std::puts("this needs two PEs and a GPU");
    return 1;
  }
  auto* words = static_cast<std::uint64_t*>(shmemx_device_malloc(2 * sizeof(std::uint64_t)));
  if (shmem_my_pe() == 1) {
    sleep(1);
    std::raise(SIGKILL);
  }

  take_tickets<<<1, 1>>>(device, &words[0], &words[1]);
  cudaDeviceSynchronize();  // The first launch of a kernel loads it, which could hold up the proxy.
  save_state<<<1, 1>>>(&words[1]);
  std::printf("CUDA says: %s\n", cudaGetErrorString(cudaDeviceSynchronize()));

  shmem_team_t survivors = SHMEM_TEAM_INVALID;
  if (shmemx_team_survivors(&survivors) == SHMEMX_OK)
    std::printf("%d PE goes on\n", shmem_team_n_pes(survivors));
  shmem_finalize();
}

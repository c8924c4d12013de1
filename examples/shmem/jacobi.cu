// Heat spreads along a rod, of which each PE has a piece. One kernel does every step, and trades the ends of
// its piece with its neighbours. A neighbour's death ends the kernel with a status.
//
//   nvcc -std=c++17 -arch=sm_80 $(pkg-config --cflags --libs sennit-shmem) jacobi.cu -o jacobi
//   mpiexec -n 4 ./jacobi

#include <cmath>
#include <cstdio>
#include <shmemx_stream.hpp>

namespace gpu = sennit::device;

constexpr int cells = 1024;
constexpr int steps = 200;

struct Rod {
  double heat[2][cells + 2];  // The first and the last of each are the neighbours'.
  std::uint64_t arrived[2];   // How many steps have come from the left, and from the right.
  double total;
  int status;
};

__device__ int trade(shmemx_device_t device, double* heat, std::uint64_t* arrived, int step, int left,
                     int right) {
  const gpu::Block all;
  int status = gpu::put_signal(all, device, &heat[0], &heat[cells], sizeof *heat, &arrived[0], step,
                               SHMEM_SIGNAL_SET, right);
  if (status == SHMEMX_OK)
    status = gpu::put_signal(all, device, &heat[cells + 1], &heat[1], sizeof *heat, &arrived[1], step,
                             SHMEM_SIGNAL_SET, left);
  if (status == SHMEMX_OK)
    status = gpu::signal_wait(all, device, &arrived[0], SHMEM_CMP_GE, step, left).status();
  if (status == SHMEMX_OK)
    status = gpu::signal_wait(all, device, &arrived[1], SHMEM_CMP_GE, step, right).status();
  return status;
}

__global__ void spread(shmemx_device_t device, Rod* rod, int left, int right) {
  if (threadIdx.x == 0) rod->heat[1][1] = 1;
  int status = SHMEMX_OK;
  for (int step = 1; step <= steps && status == SHMEMX_OK; ++step) {
    double* const now = rod->heat[step % 2];
    status = trade(device, now, rod->arrived, step, left, right);
    for (int i = 1 + threadIdx.x; i <= cells; i += blockDim.x)
      rod->heat[1 - step % 2][i] = (now[i - 1] + now[i] + now[i + 1]) / 3;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int i = 1; i <= cells; ++i) rod->total += rod->heat[1 - steps % 2][i];
  rod->status = status;
}

int main() {
  shmem_init();
  const int me = shmem_my_pe();
  const int n_pes = shmem_n_pes();
  int gpus = 0;
  shmemx_device_t device = nullptr;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess ||
      cudaSetDevice(shmem_team_my_pe(SHMEM_TEAM_SHARED) % gpus) != cudaSuccess ||
      shmemx_device_init(SHMEMX_DEVICE_CUDA, sizeof(Rod), &device) != SHMEMX_OK) {
    std::puts("this needs a GPU");
    return 1;
  }
  auto* rod = static_cast<Rod*>(shmemx_device_malloc(sizeof(Rod)));
  spread<<<1, 256>>>(device, rod, (me + n_pes - 1) % n_pes, (me + 1) % n_pes);
  Rod result{};
  if (gpu::on_stream::reduce(nullptr, device, &rod->total, &rod->total, 1, gpu::Reduce::sum) != SHMEMX_OK ||
      cudaMemcpy(&result, rod, sizeof result, cudaMemcpyDeviceToHost) != cudaSuccess ||
      result.status != SHMEMX_OK || shmemx_device_error() != SHMEMX_OK)
    return 1;
  if (me == 0) std::printf("the rod has %.6f of %d units of heat\n", result.total, n_pes);
  shmem_finalize();
  return std::abs(result.total - n_pes) < 1e-9 ? 0 : 1;
}

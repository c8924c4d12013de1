#include "gpu.h"

#include "endpoint.h"

// In 4.1 it is the transport that has the rest of Open MPI look for GPU buffers.
#define STARTS_CUDA_SUPPORT (OMPI_MAJOR_VERSION == 4 && OPAL_CUDA_SUPPORT)
#if STARTS_CUDA_SUPPORT
#include <opal/mca/common/cuda/common_cuda.h>
#endif

bool takes_gpu_buffers;

void open_gpu(void) {
  takes_gpu_buffers = sennit_takes_gpu_buffers();
#if STARTS_CUDA_SUPPORT
  if (takes_gpu_buffers) mca_common_cuda_stage_one_init();
#endif
}

void close_gpu(void) {
#if STARTS_CUDA_SUPPORT
  if (takes_gpu_buffers) mca_common_cuda_fini();
#endif
}

void copy_with_gpu(const sennit_piece* pieces, size_t count, void* packed, bool packs) {
  const sennit_status copied =
      packs ? sennit_gather_from_gpu(pieces, count, packed) : sennit_scatter_to_gpu(pieces, count, packed);
  if (copied == SENNIT_OK) return;
  refused(copied, "copy a buffer that starts in GPU memory");
  abort();
}

#pragma once

// Buffers in GPU memory. The endpoint takes those that are contiguous, apart from a collective's.

#include "open_mpi.h"

extern bool takes_gpu_buffers;

void open_gpu(void);
void close_gpu(void);

/// A buffer is all on one GPU or all on the host, so its first byte tells.
static inline bool is_on_gpu(const void* first, size_t size) {
  return OPAL_UNLIKELY(takes_gpu_buffers) && size > 0 && sennit_is_gpu_memory(first);
}

/// Copies between the pieces and `packed`, on the host. Like Open MPI, it ends the process if CUDA fails,
/// since a message that is being packed cannot be called back.
void copy_with_gpu(const sennit_piece* pieces, size_t count, void* packed, bool packs);

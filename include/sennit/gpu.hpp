#pragma once

// For layers that touch users' buffers themselves. An endpoint takes GPU buffers without being told.

#include "sennit/export.hpp"

namespace sennit {
inline namespace v1 {

/// Whether this host has a CUDA driver, and SENNIT_GPU_BUFFERS is on. It does not start CUDA.
SENNIT_API bool takes_gpu_buffers() noexcept;
SENNIT_API bool is_gpu_memory(const void* address) noexcept;
/// Waits for the work on the default stream of the GPU that has this memory. False if CUDA fails.
SENNIT_API bool await_default_stream(const void* on_gpu) noexcept;

}  // namespace v1
}  // namespace sennit

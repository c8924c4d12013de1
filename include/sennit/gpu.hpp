#pragma once

// For layers that touch users' buffers themselves. An endpoint takes GPU buffers without being told.

#include "sennit/export.hpp"

namespace sennit {
inline namespace v1 {

/// Whether this host has a CUDA driver, and SENNIT_GPU_BUFFERS is on. It does not start CUDA.
SENNIT_API bool takes_gpu_buffers() noexcept;
SENNIT_API bool is_gpu_memory(const void* address) noexcept;

}  // namespace v1
}  // namespace sennit

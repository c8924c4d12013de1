#pragma once

// For layers that touch users' buffers themselves. An endpoint takes GPU buffers without being told.

#include "sennit/operation.hpp"

namespace sennit {
inline namespace v1 {

/// Whether this host has a CUDA driver, and SENNIT_GPU_BUFFERS is on. It does not start CUDA.
SENNIT_API bool takes_gpu_buffers() noexcept;
SENNIT_API bool is_gpu_memory(const void* address) noexcept;
/// Waits for the work on the default stream of the GPU that has this memory. False if CUDA fails.
SENNIT_API bool await_default_stream(const void* on_gpu) noexcept;

/// These copy between pieces of one GPU's memory and the same bytes end to end in the host's, by the rules of
/// an endpoint's own copies, and return when that is done. A Packer or an Unpacker may call them.
SENNIT_API Status gather_from_gpu(std::span<const Bytes> pieces, void* into) noexcept;
SENNIT_API Status scatter_to_gpu(std::span<const MutableBytes> pieces, const void* from) noexcept;

}  // namespace v1
}  // namespace sennit

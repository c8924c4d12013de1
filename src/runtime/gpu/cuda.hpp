#pragma once

#include "base/gpu_memory.hpp"

namespace sennit::detail {

/// Null without a CUDA 12+ driver. It never starts CUDA, and sees no GPU memory until the program has.
GpuMemory* cuda_memory();

}  // namespace sennit::detail

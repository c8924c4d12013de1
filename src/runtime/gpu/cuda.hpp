#pragma once

#include "engine/gpu_memory.hpp"

namespace sennit::detail {

/// Null without a driver for CUDA 12 or later. It never starts CUDA, and sees no GPU memory until the program
/// has.
GpuMemory* cuda_memory();

}  // namespace sennit::detail

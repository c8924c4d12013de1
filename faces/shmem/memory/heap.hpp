#pragma once

// The collective side of allocating.

#include "job.hpp"

namespace sennit::shmem {

/// Every heap starts at a multiple of this.
inline constexpr std::size_t most_alignment = 16 << 20;

/// An `alignment` of 0 is the usual one.
void* allocate(std::size_t size, std::size_t alignment, bool zeroed, const char* routine);
void* reallocate(void* block, std::size_t size, const char* routine);
Outcome release(Allocator& allocator, void* block);

}  // namespace sennit::shmem

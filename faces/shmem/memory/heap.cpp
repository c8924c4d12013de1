#include "memory/heap.hpp"

#include <fmt/format.h>

#include <cstring>

#include "collective/collectives.hpp"

namespace sennit::shmem {
namespace {

const Outcome not_a_block = invalid("that pointer was not allocated on this heap, or has been freed");

std::byte* take_block(std::size_t size, std::size_t alignment, const char* routine) {
  Job& it = job();
  const bool alignable = alignment == 0 || (std::has_single_bit(alignment) && alignment <= most_alignment);
  std::byte* const block = alignable ? it.allocator.take(size, alignment) : nullptr;
  if (block != nullptr || it.me != 0) return block;
  log(LogLevel::warn,
      alignable ? fmt::format("{} has no room for {} bytes in a heap of {}; raise SHMEM_SYMMETRIC_SIZE",
                              routine, size, it.heap.memory.size())
                : fmt::format("{} takes a power of two up to {} as the alignment, not {}", routine,
                              most_alignment, alignment));
  return nullptr;
}

}  // namespace

void* allocate(std::size_t size, std::size_t alignment, bool zeroed, const char* routine) {
  if (size == 0) return nullptr;
  std::byte* const block = take_block(size, alignment, routine);
  if (block != nullptr && zeroed) std::memset(block, 0, size);
  must(barrier_all(), routine);
  return block;
}

void* reallocate(void* block, std::size_t size, const char* routine) {
  Allocator& allocator = job().allocator;
  if (block == nullptr) return allocate(size, 0, false, routine);
  if (size == 0) return must(release(allocator, block), routine), nullptr;
  must(allocator.size_of(block) > 0 ? barrier_all() : not_a_block, routine);
  void* const result = allocator.resize(block, size) ? block : take_block(size, 0, routine);
  if (result != block && result != nullptr) {
    std::memcpy(result, block, allocator.size_of(block));
    allocator.give_back(block);
  }
  must(barrier_all(), routine);
  return result;
}

Outcome release(Allocator& allocator, void* block) {
  if (block == nullptr) return {};
  const Outcome outcome = allocator.size_of(block) > 0 ? barrier_all() : not_a_block;
  if (outcome) allocator.give_back(block);
  return outcome;
}

}  // namespace sennit::shmem

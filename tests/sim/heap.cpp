#include "sim/heap.hpp"

#include <cstdlib>
#include <new>

namespace {

using sennit::sim::Heap;

/// Just before each block.
struct Receipt {
  Heap* heap;
  std::size_t size;
  void* start;
};

void* allocate(std::size_t size, std::align_val_t wanted = {}) {
  Heap* heap = Heap::current;
  if (heap != nullptr && heap->dice.one_in(heap->odds_of_refusal)) {
    heap->has_refused = true;
    throw std::bad_alloc();
  }
  const std::size_t lead = std::max<std::size_t>(static_cast<std::size_t>(wanted), 32);
  void* start = nullptr;
  if (posix_memalign(&start, wanted > std::align_val_t{16} ? lead : 16, lead + size) != 0)
    throw std::bad_alloc();
  void* block = static_cast<char*>(start) + lead;
  static_cast<Receipt*>(block)[-1] = {heap, size, start};
  if (heap != nullptr) heap->bytes += size;
  return block;
}

void release(void* block) {
  if (block == nullptr) return;
  const Receipt receipt = static_cast<Receipt*>(block)[-1];
  if (receipt.heap != nullptr) receipt.heap->bytes -= receipt.size;
  std::free(receipt.start);
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size); }
void* operator new[](std::size_t size) { return allocate(size); }
void* operator new(std::size_t size, std::align_val_t alignment) { return allocate(size, alignment); }
void* operator new[](std::size_t size, std::align_val_t alignment) { return allocate(size, alignment); }
void operator delete(void* block) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t) noexcept { release(block); }
void operator delete[](void* block, std::size_t) noexcept { release(block); }
void operator delete(void* block, std::align_val_t) noexcept { release(block); }
void operator delete[](void* block, std::align_val_t) noexcept { release(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { release(block); }

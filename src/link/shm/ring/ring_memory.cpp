#include "link/shm/ring/ring_memory.hpp"

#include <algorithm>
#include <bit>

namespace sennit::detail::shm {

Result<Fd> RingMemory::create(std::size_t capacity) {
  return create_shared_file("sennit-ring", page_size() + std::max(capacity, page_size()));
}

Result<RingMemory> RingMemory::map(const Fd& file) {
  constexpr std::size_t max_capacity = 64 << 20;
  const std::size_t page = page_size();
  const Result<SealedFile> sealed = examine(file);
  if (!sealed) return sealed.status();
  const std::size_t capacity = sealed->size - page;
  if (!std::has_single_bit(capacity) || capacity < page || capacity > max_capacity ||
      sealed->rights != Rights::read_write) {
    return Status(Errc::protocol_error, "it passed a file that is not a ring");
  }
  Result<Mapping> mapping = Mapping::reserve(page + 2 * capacity);
  if (!mapping) return mapping.status();
  Status placed = mapping->place(0, file, 0, page + capacity);
  if (placed) placed = mapping->place(page + capacity, file, page, capacity);
  if (!placed) return placed;
  return RingMemory(std::move(*mapping), page, capacity);
}

}  // namespace sennit::detail::shm

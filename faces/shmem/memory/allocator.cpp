#include "memory/allocator.hpp"

namespace sennit::shmem {

void Allocator::carve(Runs::iterator run, std::byte* start, std::size_t size) {
  std::byte* const end = run->first + run->second;
  run->second = static_cast<std::size_t>(start - run->first);
  if (run->second == 0) free_.erase(run);
  if (start + size < end) free_.emplace(start + size, end - start - static_cast<std::ptrdiff_t>(size));
  used_.emplace(start, size);
  note_extent();
}

void Allocator::note_extent() {
  const std::byte* const end = used_.empty() ? start_ : used_.rbegin()->first + used_.rbegin()->second;
  std::atomic_ref(extent_).store(static_cast<std::size_t>(end - start_));
}

std::byte* Allocator::take(std::size_t size, std::size_t alignment) {
  if (size > size_) return nullptr;
  size = in_grains(size);
  for (auto run = free_.begin(); run != free_.end(); ++run) {
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(run->first) % std::max(alignment, grain);
    if (skipped + size > run->second) continue;
    std::byte* const start = run->first + skipped;
    carve(run, start, size);
    return start;
  }
  return nullptr;
}

void Allocator::give_back(void* block) {
  auto run = free_.insert(used_.extract(static_cast<std::byte*>(block))).position;
  const auto join_next = [&](Runs::iterator first) {
    const auto next = std::next(first);
    if (next == free_.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    free_.erase(next);
  };
  join_next(run);
  if (run != free_.begin()) join_next(std::prev(run));
  note_extent();
}

bool Allocator::resize(void* block, std::size_t size) {
  auto* const start = static_cast<std::byte*>(block);
  const std::size_t old = size_of(block);
  const auto next = free_.find(start + old);
  if (size > old + (next != free_.end() ? next->second : 0)) return false;
  give_back(block);
  carve(std::prev(free_.upper_bound(start)), start, in_grains(size));
  return true;
}

std::size_t Allocator::size_of(void* block) const {
  const auto found = used_.find(static_cast<std::byte*>(block));
  return found != used_.end() ? found->second : 0;
}

}  // namespace sennit::shmem

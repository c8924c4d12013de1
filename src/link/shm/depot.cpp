#include "link/shm/depot.hpp"

#include <algorithm>

#include "base/bulk_copy.hpp"

namespace sennit::detail::shm {

bool Depot::open() {
  if (std::exchange(tried_, true)) return static_cast<bool>(memory_);
  Result<Fd> file = create_shared_file("sennit-depot", size);
  if (!file) return false;
  Result<Mapping> memory = Mapping::of(*file, size);
  if (!memory) return false;
  file_ = std::move(*file);
  memory_ = std::move(*memory);
  for (std::uint32_t slot = 0; slot < slots; ++slot) free.push({0, slot});
  return true;
}

void SlotFiller::fill(std::byte* slot, Bytes bytes) {
  // Two slots in a row are timed, one of each kind. Not the very first, which take page faults.
  const std::uint32_t period = votes_ == 2 ? 512 : 128;
  const std::uint32_t phase = bytes.size() == Depot::slot_size ? filled_++ % period : 0;
  if (phase < period - 2) return votes_ > 0 ? copy_streaming(slot, bytes) : copy_bulk(slot, bytes);

  const bool streaming = phase == period - 1;
  const SystemClock clock;
  const Time start = clock.now();
  streaming ? copy_streaming(slot, bytes) : copy_bulk(slot, bytes);
  const Duration cost = clock.now() - start;
  if (!streaming) {
    ordinary_cost_ = cost;
    return;
  }
  // Streaming also slows the reader, which then has to go to memory, so it must win clearly.
  votes_ = std::clamp(votes_ + (2 * ordinary_cost_ > 3 * cost ? 1 : -1), -1, 2);
}

}  // namespace sennit::detail::shm

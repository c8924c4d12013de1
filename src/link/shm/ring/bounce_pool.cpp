#include "link/shm/ring/bounce_pool.hpp"

#include <utility>

namespace sennit::detail::shm {

bool BouncePool::open() {
  if (std::exchange(tried_, true)) return static_cast<bool>(memory_);
  Result<Fd> file = create_shared_file("sennit-bounce", size);
  if (!file) return false;
  Result<Mapping> memory = Mapping::of(*file, size);
  if (!memory) return false;
  seal_rights(*file, Rights::read_write);
  file_ = std::move(*file);
  memory_ = std::move(*memory);
  for (std::uint32_t slot = 0; slot < slots; ++slot) free.push({0, slot});
  return true;
}

}  // namespace sennit::detail::shm

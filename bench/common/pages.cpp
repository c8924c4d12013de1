#include "common/pages.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "common/error.hpp"

namespace bench {
namespace {

// mmap refuses a length of zero, and an empty message still needs an address.
std::size_t mapped_size(std::size_t size) { return std::max<std::size_t>(size, 1); }

}  // namespace

Pages::Pages(std::size_t size, Sharing sharing) {
  const int flags =
      MAP_ANONYMOUS | MAP_POPULATE | (sharing == Sharing::with_children ? MAP_SHARED : MAP_PRIVATE);
  void* start = mmap(nullptr, mapped_size(size), PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) check_system(-1, "mmap");
  bytes_ = {static_cast<std::byte*>(start), size};
}

Pages::~Pages() { munmap(bytes_.data(), mapped_size(bytes_.size())); }

}  // namespace bench

#include "measure/pages.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "support/error.hpp"

namespace bench {
namespace {

// mmap refuses a length of zero, and an empty message still needs an address.
std::size_t mapped_size(std::size_t size) { return std::max<std::size_t>(size, 1); }

Bytes map(std::size_t size, int flags, int file) {
  void* start = mmap(nullptr, mapped_size(size), PROT_READ | PROT_WRITE, flags | MAP_POPULATE, file, 0);
  if (start == MAP_FAILED) check_system(-1, "mmap");
  return {static_cast<std::byte*>(start), size};
}

}  // namespace

Pages::Pages(std::size_t size, Sharing sharing)
    : bytes_(map(size, MAP_ANONYMOUS | (sharing == Sharing::with_children ? MAP_SHARED : MAP_PRIVATE), -1)) {}

Pages::Pages(std::size_t size, const Fd& file) : bytes_(map(size, MAP_SHARED, file.get())) {}

Pages::~Pages() { munmap(bytes_.data(), mapped_size(bytes_.size())); }

}  // namespace bench

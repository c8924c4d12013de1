#pragma once

// How a group of threads copies. Programs use shmemx_device.hpp.

#include <cstring>

#include "shmemx_platform.hpp"

namespace sennit::device::issue {

/// The most that a GPU's thread loads or stores at once.
struct alignas(16) Vector {
  std::uint64_t halves[2];
};

template <typename Unit, typename Group>
SENNIT_DEVICE bool copy_as(Group group, unsigned char* to, const unsigned char* from, std::size_t size) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from) | size) % sizeof(Unit) !=
      0)
    return false;
  for (std::size_t at = group.rank() * sizeof(Unit); at < size; at += group.size() * sizeof(Unit)) {
#ifdef __CUDACC__
    *reinterpret_cast<Unit*>(to + at) = *reinterpret_cast<const Unit*>(from + at);
#else
    memcpy(to + at, from + at, sizeof(Unit));
#endif
  }
  return true;
}

/// In the largest units on whose boundaries both sides can be, with a head and a tail of smaller ones.
template <typename Group>
SENNIT_DEVICE void copy(Group group, void* to, const void* from, std::size_t size) {
  auto* out = static_cast<unsigned char*>(to);
  const auto* in = static_cast<const unsigned char*>(from);
  const std::uintptr_t skew =
      (reinterpret_cast<std::uintptr_t>(out) ^ reinterpret_cast<std::uintptr_t>(in)) | sizeof(Vector);
  const std::size_t unit = skew & (0 - skew);
  while (size > 0) {
    const std::size_t head = (0 - reinterpret_cast<std::uintptr_t>(out)) & (unit - 1);
    const std::size_t part = head != 0      ? (head < size ? head : size)
                             : size >= unit ? size & (0 - unit)
                                            : size;
    if (!copy_as<Vector>(group, out, in, part) && !copy_as<std::uint64_t>(group, out, in, part) &&
        !copy_as<std::uint32_t>(group, out, in, part) && !copy_as<std::uint16_t>(group, out, in, part))
      copy_as<unsigned char>(group, out, in, part);
    out += part;
    in += part;
    size -= part;
  }
}

}  // namespace sennit::device::issue

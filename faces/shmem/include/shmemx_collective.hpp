#pragma once

// Collectives over all PEs, from kernels. One group of each PE's calls them, in the same order and one at a
// time. Once any PE has failed, so do they.

#include "shmemx_device.hpp"

namespace sennit::device {

enum class Reduce : std::uint8_t { sum, product, min, max, bit_and, bit_or, bit_xor };

/// Waits for all PEs, but not for their operations.
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int sync_all(Group group, shmemx_device_t device) {
  using namespace issue;
  return as_one(group, [&] {
    const auto any_failed = [&] { return load(device->shared->failures) != 0; };
    const std::uint64_t count = ++device->syncs;
    std::uint64_t* arrivals = device->workspace->arrivals;
    int status = any_failed() ? SHMEMX_PE_FAILED : SHMEMX_OK;
    system_fence();
    for (int distance = 1; distance < device->n_pes && status == SHMEMX_OK; distance *= 2, ++arrivals) {
      status = atomic_word<std::uint64_t>(device, nullptr, arrivals, Change::add, 1, 0,
                                          (device->me + distance) % device->n_pes);
      if (status == SHMEMX_OK)
        status = await(
            device, [&] { return load(*arrivals) >= count; }, any_failed, SHMEMX_FOREVER);
    }
    return status;
  });
}

/// A quiet(), and then a sync_all().
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int barrier_all(Group group, shmemx_device_t device) {
  const int status = quiet(group, device);
  return status != SHMEMX_OK ? status : sync_all(group, device);
}

/// Gives every PE's `dest` the root's `source`, which is symmetric.
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int broadcast(Group group, shmemx_device_t device, void* dest, const void* source,
                                          std::size_t size, int root) {
  int status = sync_all(group, device);
  if (status == SHMEMX_OK && (root != device->me || dest != source))
    status = get(group, device, dest, source, size, root);
  return status != SHMEMX_OK ? status : sync_all(group, device);
}

namespace issue {

template <typename T>
SENNIT_DEVICE T combine(Reduce op, T one, T other) {
  if constexpr (std::is_integral_v<T>) {
    if (op == Reduce::bit_and) return static_cast<T>(one & other);
    if (op == Reduce::bit_or) return static_cast<T>(one | other);
    if (op == Reduce::bit_xor) return static_cast<T>(one ^ other);
  }
  if (op == Reduce::sum) return static_cast<T>(one + other);
  if (op == Reduce::product) return static_cast<T>(one * other);
  return (op == Reduce::min ? other < one : one < other) ? other : one;
}

}  // namespace issue

/// Gives every PE the same bits. Both arrays are symmetric, and are the same one or do not overlap.
template <typename Group, typename T>
[[nodiscard]] SENNIT_DEVICE int reduce(Group group, shmemx_device_t device, T* dest, const T* source,
                                       std::size_t count, Reduce op) {
  if (op > (std::is_integral_v<T> ? Reduce::bit_xor : Reduce::max) || count > device->heap_size / sizeof(T) ||
      !issue::is_in_heap(device, dest, count * sizeof(T)) ||
      !issue::is_in_heap(device, source, count * sizeof(T)))
    return SHMEMX_INVALID;
  constexpr std::size_t most = sizeof(ring::Workspace::total) / sizeof(T);
  T* const total = reinterpret_cast<T*>(device->workspace->total);
  T* const part = reinterpret_cast<T*>(device->workspace->part);
  // Each PE works out a share, and gives it to all.
  const auto start_of = [&](int pe) {
    return count * static_cast<std::size_t>(pe) / static_cast<std::size_t>(device->n_pes);
  };
  const std::size_t end = start_of(device->me + 1);
  int status = sync_all(group, device);
  for (std::size_t at = start_of(device->me); at < end && status == SHMEMX_OK; at += most) {
    const std::size_t length = end - at < most ? end - at : most;
    for (int pe = 0; pe < device->n_pes && status == SHMEMX_OK; ++pe) {
      status = get(group, device, pe == 0 ? total : part, source + at, length * sizeof(T), pe);
      for (std::size_t i = group.rank(); pe > 0 && i < length; i += group.size())
        total[i] = issue::combine(op, total[i], part[i]);
    }
    for (int pe = 0; pe < device->n_pes && status == SHMEMX_OK; ++pe)
      status = put(group, device, dest + at, total, length * sizeof(T), pe);
  }
  return status != SHMEMX_OK ? status : barrier_all(group, device);
}

}  // namespace sennit::device

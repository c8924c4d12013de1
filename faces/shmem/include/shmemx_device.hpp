#pragma once

// Communication from CUDA kernels, or from the host's threads when it is not compiled by nvcc. It needs C++17
// under nvcc, and C++20 otherwise.
//
// Every call returns a SHMEMX_ status, and none traps or waits for a dead PE. A remote address is one from
// shmemx_device_malloc(); a local one may be anywhere, and is fastest there too. The first
// argument says who calls: Thread(), Warp() or Block().

#include <cstdlib>
#include <type_traits>

#include "shmemx_issue.hpp"

namespace sennit::device {

using ring::Change;

/// By default CUDA loads a kernel at its first launch, which can wait for the running ones and hold up the
/// proxy's copies meanwhile. That never ends if a running kernel waits for the proxy. The driver reads this
/// variable when it starts, so it is set before main(), unless the user has set it.
inline const bool loads_kernels_eagerly = setenv("CUDA_MODULE_LOADING", "EAGER", 0) == 0;

/// Orders the caller's earlier puts and atomics to each PE before its later ones.
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int fence(Group group, shmemx_device_t /*device*/) {
  group.sync();
  platform::system_fence();
  group.sync();
  return SHMEMX_OK;
}

/// Returns when the source may be reused. A success is confirmed only by quiet().
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int put(Group group, shmemx_device_t device, void* dest, const void* source,
                                    std::size_t size, int pe) {
  using namespace issue;
  const int status = as_one(group, [&] { return admit(device, dest, size, 1, pe); });
  if (status != SHMEMX_OK || size == 0) return status;
  if (device->targets[pe].heap == nullptr)
    return transfer(group, device, command_for(device, Action::put, dest, size, pe), source, nullptr);
  if (group.rank() == 0) note_written(device, pe);
  copy(group, device->targets[pe].heap + offset_of(device, dest), source, size);
  group.sync();
  return status;
}

/// A put, and then an atomic change of `*signal` at the same PE by SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD.
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int put_signal(Group group, shmemx_device_t device, void* dest,
                                           const void* source, std::size_t size, std::uint64_t* signal,
                                           std::uint64_t value, int op, int pe) {
  using namespace issue;
  const bool add = op == SHMEM_SIGNAL_ADD;
  int status = as_one(group, [&]() -> int {
    const int admitted = add || op == SHMEM_SIGNAL_SET ? admit(device, signal, sizeof value, sizeof value, pe)
                                                       : SHMEMX_INVALID;
    return admitted != SHMEMX_OK ? admitted : admit(device, dest, size, 1, pe);
  });
  if (status != SHMEMX_OK) return status;
  if (device->targets[pe].heap == nullptr) {
    Command command = command_for(device, Action::put, dest, size, pe);
    command.signalling = add ? Signalling::add : Signalling::set;
    command.signal_offset = offset_of(device, signal);
    command.other = value;
    return transfer(group, device, command, source, nullptr);
  }
  status = put(group, device, dest, source, size, pe);
  return status != SHMEMX_OK ? status : as_one(group, [&] {
    system_fence();
    return atomic_word<std::uint64_t>(device, nullptr, signal, add ? Change::add : Change::write, value, 0,
                                      pe);
  });
}

/// What it leaves at `dest` means nothing unless it succeeds.
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int get(Group group, shmemx_device_t device, void* dest, const void* source,
                                    std::size_t size, int pe) {
  using namespace issue;
  const int status = as_one(group, [&] { return admit(device, source, size, 1, pe); });
  if (status != SHMEMX_OK || size == 0) return status;
  if (device->targets[pe].heap == nullptr)
    return transfer(group, device, command_for(device, Action::get, source, size, pe), nullptr, dest);
  copy(group, dest, device->targets[pe].heap + offset_of(device, source), size);
  return as_one(group, [&] { return system_fence(), remember(device, look_at(device, pe)); });
}

/// A fetched value, which cannot be had without its status.
template <typename T>
class [[nodiscard]] Fetched {
 public:
  SENNIT_DEVICE Fetched(int status, T value) : status_(status), value_(value) {}

  [[nodiscard]] SENNIT_DEVICE int status() const { return status_; }
  /// False, and leaves `value` alone, unless the status is SHMEMX_OK.
  [[nodiscard]] SENNIT_DEVICE bool read(T& value) const {
    if (status_ == SHMEMX_OK) value = value_;
    return status_ == SHMEMX_OK;
  }

 private:
  int status_;
  T value_;
};

template <typename T>
using WordOf = std::enable_if_t<std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                                std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

/// One atomic operation for the whole group, on an integer of 32 or 64 bits. Gives the value before it.
template <typename Group, typename T>
SENNIT_DEVICE Fetched<T> fetch_atomic(Group group, shmemx_device_t device, T* dest, Change change,
                                      std::common_type_t<T> operand, int pe,
                                      std::common_type_t<T> compare = 0) {
  using Word = WordOf<T>;
  Word old = 0;
  const int status = issue::as_one(group, [&] {
    return issue::atomic_word<Word>(device, &old, dest, change, static_cast<Word>(operand),
                                    static_cast<Word>(compare), pe);
  });
  return {status, static_cast<T>(group.share(old))};
}

/// The same without the value. A success is confirmed only by quiet().
template <typename Group, typename T>
[[nodiscard]] SENNIT_DEVICE int atomic(Group group, shmemx_device_t device, T* dest, Change change,
                                       std::common_type_t<T> operand, int pe) {
  using Word = WordOf<T>;
  if (change == Change::read || change == Change::compare_swap) return SHMEMX_INVALID;
  return issue::as_one(group, [&] {
    return issue::atomic_word<Word>(device, nullptr, dest, change, static_cast<Word>(operand), 0, pe);
  });
}

/// Waits until the caller's puts and atomics have been done. Once an operation of any thread's has failed, it
/// fails until shmemx_device_clear_error(), but still waits for the operations on other PEs.
template <typename Group>
[[nodiscard]] SENNIT_DEVICE int quiet(Group group, shmemx_device_t device) {
  using namespace issue;
  return as_one(group, [&] {
    system_fence();
    const bool proxied = !device->all_direct && device->targets[0].queue == nullptr;
    int status = proxied ? ask(device, command_for(device, Action::quiet, nullptr, 0, 0), nullptr, nullptr, 0)
                         : SHMEMX_OK;
    for (int pe = 0; pe < device->n_pes; ++pe) {
      if (DeviceWord<std::uint32_t>(device->targets[pe].written).load(memory_order_relaxed) == 0) continue;
      if (drain_queue(device, pe) == SHMEMX_STOPPED) status = SHMEMX_STOPPED;
      remember(device, look_at(device, pe));
    }
    return status != SHMEMX_OK ? status : static_cast<int>(load(device->shared->error));
  });
}

/// Waits for this PE's `*word`, an integer of 32 or 64 bits, to compare so with `value`. It fails if `pe`,
/// who is to change it, does; or for SHMEMX_ANY_PE, at a failure that the host has not acknowledged.
template <typename Group, typename T>
SENNIT_DEVICE Fetched<T> wait_until(Group group, shmemx_device_t device, T* word, int cmp,
                                    std::common_type_t<T> value, int pe,
                                    std::uint64_t nanoseconds = SHMEMX_FOREVER) {
  using namespace issue;
  T seen = 0;
  const auto is_met = [&] {
    seen = load(*word);
    return cmp == SHMEM_CMP_EQ   ? seen == value
           : cmp == SHMEM_CMP_NE ? seen != value
           : cmp == SHMEM_CMP_GT ? seen > value
           : cmp == SHMEM_CMP_GE ? seen >= value
           : cmp == SHMEM_CMP_LT ? seen < value
                                 : seen <= value;
  };
  const auto has_failed = [&] {
    return pe == SHMEMX_ANY_PE ? load(device->shared->unacknowledged) != 0
                               : is_dead(device, pe) || look_at(device, pe) != SHMEMX_OK;
  };
  const int status = as_one(group, [&]() -> int {
    if (cmp < SHMEM_CMP_EQ || cmp > SHMEM_CMP_LE || pe < SHMEMX_ANY_PE || pe >= device->n_pes ||
        admit(device, word, sizeof(T), sizeof(T), device->me) == SHMEMX_INVALID)
      return SHMEMX_INVALID;
    return await(device, is_met, has_failed, nanoseconds);
  });
  return {status, static_cast<T>(group.share(static_cast<WordOf<T>>(seen)))};
}

/// The same for a signal.
template <typename Group>
SENNIT_DEVICE Fetched<std::uint64_t> signal_wait(Group group, shmemx_device_t device, std::uint64_t* signal,
                                                 int cmp, std::uint64_t value, int pe,
                                                 std::uint64_t nanoseconds = SHMEMX_FOREVER) {
  return wait_until(group, device, signal, cmp, value, pe, nanoseconds);
}

}  // namespace sennit::device

#pragma once

// How a kernel's calls reach a mapped heap, or the proxy. Programs use shmemx_device.hpp.

#include <cstring>

#include "shmemx.h"
#include "shmemx_platform.hpp"
#include "shmemx_ring.hpp"

namespace sennit::device::issue {

using namespace platform;
using namespace ring;

template <typename T>
SENNIT_DEVICE T load(T& word) {
  return SystemWord<T>(word).load(memory_order_acquire);
}

template <typename T>
SENNIT_DEVICE void store(T& word, T value) {
  SystemWord<T>(word).store(value, memory_order_release);
}

SENNIT_DEVICE inline bool is_stopped(shmemx_device_t device) { return load(device->shared->stopped) != 0; }

/// Has every later quiet report the failure.
SENNIT_DEVICE inline int remember(shmemx_device_t device, int status) {
  if (status == SHMEMX_PE_FAILED) store<std::uint32_t>(device->shared->error, SHMEMX_PE_FAILED);
  return status;
}

/// A success proves that the PE lived through all that this thread has done before.
SENNIT_DEVICE inline int look_at(shmemx_device_t device, int pe) {
  Target& target = device->targets[pe];
  if (load(*target.life) == target.alive) return SHMEMX_OK;
  DeviceWord<std::uint32_t>(target.dead).store(1, memory_order_relaxed);
  return SHMEMX_PE_FAILED;
}

SENNIT_DEVICE inline std::uint64_t offset_of(shmemx_device_t device, const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(device->heap);
}

/// Whether an operation may name those bytes of that PE's, as far as is known without crossing the bus.
SENNIT_DEVICE inline int admit(shmemx_device_t device, const void* address, std::size_t size,
                               std::size_t alignment, int pe) {
  const std::uint64_t offset = size > 0 ? offset_of(device, address) : 0;
  if (pe < 0 || pe >= device->n_pes || offset > device->heap_size || size > device->heap_size - offset ||
      offset % alignment != 0)
    return SHMEMX_INVALID;
  const bool dead = DeviceWord<std::uint32_t>(device->targets[pe].dead).load(memory_order_relaxed) != 0;
  return remember(device, dead ? SHMEMX_PE_FAILED : SHMEMX_OK);
}

SENNIT_DEVICE inline void note_written(shmemx_device_t device, int pe) {
  const DeviceWord<std::uint32_t> written(device->targets[pe].written);
  if (written.load(memory_order_relaxed) == 0) written.store(1, memory_order_relaxed);
}

template <typename Unit, typename Group>
SENNIT_DEVICE bool copy_as(Group group, unsigned char* to, const unsigned char* from, std::size_t size) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from) | size) % sizeof(Unit) !=
      0)
    return false;
  for (std::size_t at = group.rank() * sizeof(Unit); at < size; at += group.size() * sizeof(Unit))
    memcpy(__builtin_assume_aligned(to + at, sizeof(Unit)), __builtin_assume_aligned(from + at, sizeof(Unit)),
           sizeof(Unit));
  return true;
}

template <typename Group>
SENNIT_DEVICE void copy(Group group, void* to, const void* from, std::size_t size) {
  auto* const out = static_cast<unsigned char*>(to);
  const auto* const in = static_cast<const unsigned char*>(from);
  if (!copy_as<std::uint64_t[2]>(group, out, in, size) && !copy_as<std::uint64_t>(group, out, in, size) &&
      !copy_as<std::uint32_t>(group, out, in, size))
    copy_as<unsigned char>(group, out, in, size);
}

/// A serial number is always used, unless the proxy has stopped for good.
SENNIT_DEVICE inline int post(shmemx_device_t device, const Command& command) {
  const std::uint64_t serial =
      DeviceWord<std::uint64_t>(device->next_serial).fetch_add(1, memory_order_relaxed);
  Slot& slot = device->shared->slots[serial % slot_count];
  for (; load(slot.sequence) != 2 * serial; platform::pause()) {
    if (is_stopped(device)) return SHMEMX_STOPPED;
  }
  slot.command = command;
  store(slot.sequence, 2 * serial + 1);
  return is_stopped(device) ? SHMEMX_STOPPED : SHMEMX_OK;
}

/// Posts a command and awaits its answer, with `size` bytes going out through its cell or coming back.
SENNIT_DEVICE inline int ask(shmemx_device_t device, Command command, const void* out, void* back,
                             std::size_t size) {
  for (;; platform::pause()) {
    command.cell = static_cast<std::uint16_t>(
        DeviceWord<std::uint32_t>(device->next_cell).fetch_add(1, memory_order_relaxed) % cell_count);
    if (DeviceWord<std::uint32_t>(device->cell_taken[command.cell]).exchange(1, memory_order_acquire) == 0)
      break;
    if (is_stopped(device)) return SHMEMX_STOPPED;
  }
  Cell& cell = device->shared->cells[command.cell];
  if (out != nullptr) copy(Thread(), cell.payload, out, size);
  SystemWord<std::uint64_t>(cell.status).store(Cell::unanswered, memory_order_relaxed);
  // After a stop the cell stays taken, since the proxy may still write to it.
  if (post(device, command) != SHMEMX_OK) return SHMEMX_STOPPED;
  std::uint64_t status = 0;
  for (; (status = load(cell.status)) == Cell::unanswered; platform::pause()) {
    if (is_stopped(device)) return SHMEMX_STOPPED;
  }
  if (back != nullptr && status == SHMEMX_OK) copy(Thread(), back, cell.payload, size);
  DeviceWord<std::uint32_t>(device->cell_taken[command.cell]).store(0, memory_order_release);
  if (status == SHMEMX_PE_FAILED && command.action != Action::quiet)
    DeviceWord<std::uint32_t>(device->targets[command.pe].dead).store(1, memory_order_relaxed);
  return static_cast<int>(status);
}

/// A put or a get by the proxy. What the host cannot reach, or what is short, goes through cells.
SENNIT_DEVICE inline int transfer(shmemx_device_t device, Command command, const void* source, void* dest) {
  const std::uint64_t size = command.size;
  const void* const local = command.action == Action::put ? source : dest;
  if (command.action == Action::put && size <= sizeof command.value) {
    command.local = Local::in_value;
    if (size > 0) memcpy(&command.value, source, size);
    return post(device, command);
  }
  if (size > cell_payload && host_can_reach(local)) {
    command.local = Local::at_address;
    command.value = reinterpret_cast<std::uintptr_t>(local);
    return ask(device, command, nullptr, nullptr, 0);
  }
  const Signalling signalling = command.signalling;
  command.local = Local::in_cell;
  int status = SHMEMX_OK;
  for (std::uint64_t done = 0; done < size && status == SHMEMX_OK;
       done += command.size, command.offset += command.size) {
    command.size = size - done < cell_payload ? size - done : cell_payload;
    command.signalling = done + command.size == size ? signalling : Signalling::none;
    status = ask(device, command, source != nullptr ? static_cast<const char*>(source) + done : nullptr,
                 dest != nullptr ? static_cast<char*>(dest) + done : nullptr, command.size);
  }
  return status;
}

SENNIT_DEVICE inline Command command_for(shmemx_device_t device, Action action, const void* remote,
                                         std::size_t size, int pe) {
  return {action,
          Change::read,
          Local::in_value,
          Signalling::none,
          pe,
          size > 0 ? offset_of(device, remote) : 0,
          size,
          0,
          0,
          0,
          no_cell};
}

template <typename Word>
SENNIT_DEVICE Word apply(Word& target, Change change, Word operand, Word compare) {
  const SystemWord<Word> word(target);
  switch (change) {
    case Change::write: return word.exchange(operand);
    case Change::add: return word.fetch_add(operand);
    case Change::bit_and: return word.fetch_and(operand);
    case Change::bit_or: return word.fetch_or(operand);
    case Change::bit_xor: return word.fetch_xor(operand);
    case Change::compare_swap: word.compare_exchange_strong(compare, operand); return compare;
    default: return word.load();
  }
}

/// `old` may be null, and is written only on success.
template <typename Word>
SENNIT_DEVICE int atomic_word(shmemx_device_t device, Word* old, const void* dest, Change change,
                              Word operand, Word compare, int pe) {
  if (const int status = admit(device, dest, sizeof(Word), sizeof(Word), pe); status != SHMEMX_OK)
    return status;
  unsigned char* const heap = device->targets[pe].heap;
  if (device->all_direct) {
    const Word before =
        apply(*reinterpret_cast<Word*>(heap + offset_of(device, dest)), change, operand, compare);
    if (old == nullptr) return note_written(device, pe), SHMEMX_OK;
    const int status = remember(device, look_at(device, pe));
    if (status == SHMEMX_OK) *old = before;
    return status;
  }
  Command command = command_for(device, Action::atomic, dest, sizeof(Word), pe);
  command.change = change;
  command.value = operand;
  command.other = compare;
  // Where the heap is mapped, a later store could overtake it.
  return old != nullptr || heap != nullptr ? ask(device, command, nullptr, old, sizeof(Word))
                                           : post(device, command);
}

/// Has the group's first thread do `work`, after all that the others have written.
template <typename Group, typename Work>
SENNIT_DEVICE int as_one(Group group, Work work) {
  group.sync();
  return static_cast<int>(group.share(group.rank() == 0 ? static_cast<std::uint64_t>(work()) : 0));
}

}  // namespace sennit::device::issue

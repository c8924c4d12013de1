#pragma once

// How a kernel's calls reach a mapped heap, the proxy or the NIC. Programs use shmemx_device.hpp.

#include "shmemx_copy.hpp"
#include "shmemx_ring.hpp"

namespace sennit::device::issue {

using namespace platform;
using namespace ring;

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

SENNIT_DEVICE inline bool is_in_heap(shmemx_device_t device, const void* address, std::size_t size) {
  const std::uint64_t offset = offset_of(device, address);
  return size == 0 || (offset <= device->heap_size && size <= device->heap_size - offset);
}

SENNIT_DEVICE inline bool is_dead(shmemx_device_t device, int pe) {
  return DeviceWord<std::uint32_t>(device->targets[pe].dead).load(memory_order_relaxed) != 0;
}

/// Whether an operation may name those bytes of that PE's, as far as is known without crossing the bus.
SENNIT_DEVICE inline int admit(shmemx_device_t device, const void* address, std::size_t size,
                               std::size_t alignment, int pe) {
  if (pe < 0 || pe >= device->n_pes || !is_in_heap(device, address, size) ||
      offset_of(device, address) % alignment != 0)
    return SHMEMX_INVALID;
  return remember(device, is_dead(device, pe) ? SHMEMX_PE_FAILED : SHMEMX_OK);
}

SENNIT_DEVICE inline void note_written(shmemx_device_t device, int pe) {
  const DeviceWord<std::uint32_t> written(device->targets[pe].written);
  if (written.load(memory_order_relaxed) == 0) written.store(1, memory_order_relaxed);
}

/// Has the group's first thread do `work`, after all that the others have written.
template <typename Group, typename Work>
SENNIT_DEVICE int as_one(Group group, Work work) {
  group.sync();
  return static_cast<int>(group.share(group.rank() == 0 ? static_cast<std::uint64_t>(work()) : 0));
}

/// A serial number is always used, unless the proxy has stopped for good.
SENNIT_DEVICE inline int to_proxy(shmemx_device_t device, const Command& command) {
  const std::uint64_t serial =
      DeviceWord<std::uint64_t>(device->next_serial).fetch_add(1, memory_order_relaxed);
  Slot& slot = device->shared->slots[serial % slot_count];
  for (; load(slot.sequence) != 2 * serial; platform::pause()) {
    if (is_stopped(device)) return SHMEMX_STOPPED;
  }
  slot.command = command;
  store(slot.sequence, 2 * serial + 1);
  if (command.cell == no_cell) return is_stopped(device) ? SHMEMX_STOPPED : SHMEMX_OK;
  std::uint64_t status = 0;
  for (; (status = load(device->shared->cells[command.cell].status)) == Cell::unanswered; platform::pause()) {
    if (is_stopped(device)) return SHMEMX_STOPPED;
  }
  return static_cast<int>(status);
}

/// Has every later call on that PE, and every later quiet, report a failure of its queue.
SENNIT_DEVICE inline int judge_queue(shmemx_device_t device, int pe, int status) {
  if (status == SHMEMX_OK || status == SHMEMX_STOPPED) return status;
  DeviceWord<std::uint32_t>(device->targets[pe].dead).store(1, memory_order_relaxed);
  store(device->shared->error, static_cast<std::uint32_t>(status));
  return status;
}

SENNIT_DEVICE inline int to_nic(shmemx_device_t device, int pe, const nic::Request& request, bool awaited) {
  return judge_queue(device, pe,
                     nic::post(*device->targets[pe].queue, request, awaited, device->shared->stopped));
}

SENNIT_DEVICE inline int drain_queue(shmemx_device_t device, int pe) {
  nic::Queue* const queue = device->targets[pe].queue;
  return queue != nullptr ? judge_queue(device, pe, nic::drain(*queue, device->shared->stopped)) : SHMEMX_OK;
}

SENNIT_DEVICE inline nic::Place in_shared(shmemx_device_t device, const void* address) {
  return device->shared_for_nic +
         (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(device->shared));
}

/// Makes what a NIC has written to this GPU visible to a kernel that is running, by having it read from
/// there.
SENNIT_DEVICE inline int flush(shmemx_device_t device) {
  const Target& own = device->targets[device->me];
  if (own.queue == nullptr) return SHMEMX_OK;
  return to_nic(device, device->me,
                {nic::Opcode::read, own.heap_for_nic, in_shared(device, &device->shared->discarded), 8, 0, 0},
                true);
}

/// A NIC can only add, and compare and swap. For the rest the command has a cell.
SENNIT_DEVICE inline int atomic_by_nic(shmemx_device_t device, const Command& command) {
  const bool awaited = command.cell != no_cell;
  void* const result =
      awaited ? static_cast<void*>(device->shared->cells[command.cell].payload) : &device->shared->discarded;
  nic::Request request{nic::Opcode::add,
                       device->targets[command.pe].heap_for_nic + command.offset,
                       in_shared(device, result),
                       8,
                       0,
                       0};
  if (command.change == Change::add) request.operand = command.value;
  if (command.change == Change::add || command.change == Change::read)
    return to_nic(device, command.pe, request, awaited);
  request.opcode = nic::Opcode::compare_swap;
  for (std::uint64_t old = command.other;;) {
    request.compare = old;
    request.operand = command.change == Change::bit_and   ? old & command.value
                      : command.change == Change::bit_or  ? old | command.value
                      : command.change == Change::bit_xor ? old ^ command.value
                                                          : command.value;
    const int status = to_nic(device, command.pe, request, true);
    if (status != SHMEMX_OK || command.change == Change::compare_swap) return status;
    memcpy(&old, result, sizeof old);
    if (old == request.compare) return status;
  }
}

SENNIT_DEVICE inline int transfer_by_nic(shmemx_device_t device, const Command& command) {
  const nic::Place heap = device->targets[command.pe].heap_for_nic;
  const nic::Place local =
      command.local == Local::in_heap     ? device->heap_for_nic + command.value
      : command.local == Local::in_bounce ? in_shared(device, device->shared->bounces[command.value])
      : command.local == Local::in_cell   ? in_shared(device, device->shared->cells[command.cell].payload)
                                          : nic::Place{};
  const bool awaited = command.cell != no_cell;
  const bool signals = command.signalling != Signalling::none;
  const nic::Opcode opcode = command.action == Action::put ? nic::Opcode::write : nic::Opcode::read;
  int status = SHMEMX_OK;
  for (std::uint64_t done = 0; done < command.size && status == SHMEMX_OK; done += nic::longest_request) {
    const auto size = static_cast<std::uint32_t>(
        command.size - done < nic::longest_request ? command.size - done : nic::longest_request);
    status = to_nic(device, command.pe,
                    {opcode, heap + (command.offset + done), local + done, size, command.value, 0},
                    awaited && !signals);
  }
  if (status != SHMEMX_OK) return status;
  if (!signals)
    return command.action == Action::get && command.local == Local::in_heap ? flush(device) : status;
  const bool adds = command.signalling == Signalling::add;
  return to_nic(device, command.pe,
                {adds ? nic::Opcode::add : nic::Opcode::write, heap + command.signal_offset,
                 adds ? in_shared(device, &device->shared->discarded) : nic::Place{}, 8, command.other, 0},
                awaited);
}

/// Waits for the command to end if it has a cell. A NIC has no atomics of 32 bits.
SENNIT_DEVICE inline int post(shmemx_device_t device, const Command& command) {
  if (command.action == Action::quiet || device->targets[command.pe].queue == nullptr)
    return to_proxy(device, command);
  note_written(device, command.pe);
  if (command.action != Action::atomic) return transfer_by_nic(device, command);
  if (command.size == 8) return atomic_by_nic(device, command);
  const int status = drain_queue(device, command.pe);
  return status != SHMEMX_OK ? status : to_proxy(device, command);
}

/// The index of a flag that was clear and is now set, or -1 after a stop.
SENNIT_DEVICE inline int take(shmemx_device_t device, std::uint32_t& next, std::uint32_t* taken,
                              std::uint32_t count) {
  for (;; platform::pause()) {
    const std::uint32_t index = DeviceWord<std::uint32_t>(next).fetch_add(1, memory_order_relaxed) % count;
    if (DeviceWord<std::uint32_t>(taken[index]).exchange(1, memory_order_acquire) == 0)
      return static_cast<int>(index);
    if (is_stopped(device)) return -1;
  }
}

/// After a stop it stays taken, since the proxy or the NIC may still write to it.
SENNIT_DEVICE inline void give_back(std::uint32_t& taken, int status) {
  if (status != SHMEMX_STOPPED) DeviceWord<std::uint32_t>(taken).store(0, memory_order_release);
}

/// Posts a command and awaits its answer, with `size` bytes going out through its cell or coming back.
SENNIT_DEVICE inline int ask(shmemx_device_t device, Command command, const void* out, void* back,
                             std::size_t size) {
  const int index = take(device, device->next_cell, device->cell_taken, cell_count);
  if (index < 0) return SHMEMX_STOPPED;
  command.cell = static_cast<std::uint16_t>(index);
  Cell& cell = device->shared->cells[index];
  if (out != nullptr) copy(Thread(), cell.payload, out, size);
  SystemWord<std::uint64_t>(cell.status).store(Cell::unanswered, memory_order_relaxed);
  const int status = post(device, command);
  if (back != nullptr && status == SHMEMX_OK) copy(Thread(), back, cell.payload, size);
  give_back(device->cell_taken[index], status);
  if (status == SHMEMX_PE_FAILED && command.action != Action::quiet)
    DeviceWord<std::uint32_t>(device->targets[command.pe].dead).store(1, memory_order_relaxed);
  return status;
}

template <typename Group>
SENNIT_DEVICE int bounce(Group group, shmemx_device_t device, Command command, const void* source,
                         void* dest) {
  const int index =
      as_one(group, [&] { return take(device, device->next_bounce, device->bounce_taken, bounce_count); });
  if (index < 0) return SHMEMX_STOPPED;
  unsigned char* const buffer = device->shared->bounces[index];
  const std::uint64_t size = command.size;
  const Signalling signalling = command.signalling;
  command.local = Local::in_bounce;
  command.value = static_cast<std::uint64_t>(index);
  int status = SHMEMX_OK;
  for (std::uint64_t done = 0; done < size && status == SHMEMX_OK;
       done += command.size, command.offset += command.size) {
    command.size = size - done < bounce_size ? size - done : bounce_size;
    command.signalling = done + command.size == size ? signalling : Signalling::none;
    if (source != nullptr) copy(group, buffer, static_cast<const char*>(source) + done, command.size);
    status = as_one(group, [&] { return ask(device, command, nullptr, nullptr, 0); });
    if (dest != nullptr && status == SHMEMX_OK)
      copy(group, static_cast<char*>(dest) + done, buffer, command.size);
  }
  return as_one(group, [&] { return give_back(device->bounce_taken[index], status), status; });
}

/// A put or a get on a heap that is not mapped. Only the kernel touches a local buffer outside the heap,
/// since it may be a parameter, or in shared, local or constant memory.
template <typename Group>
SENNIT_DEVICE int transfer(Group group, shmemx_device_t device, Command command, const void* source,
                           void* dest) {
  const void* const local = command.action == Action::put ? source : dest;
  if (command.size > cell_payload && !is_in_heap(device, local, command.size))
    return bounce(group, device, command, source, dest);
  return as_one(group, [&] {
    if (command.action == Action::put && command.size <= sizeof command.value) {
      if (command.size > 0) memcpy(&command.value, source, command.size);
      return post(device, command);
    }
    command.local = command.size > cell_payload ? Local::in_heap : Local::in_cell;
    if (command.local == Local::in_cell) return ask(device, command, source, dest, command.size);
    command.value = offset_of(device, local);
    return ask(device, command, nullptr, nullptr, 0);
  });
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
  // Where the heap is mapped, or has a queue that this does not go by, a later put could overtake it.
  const bool awaited = old != nullptr || heap != nullptr ||
                       (device->targets[pe].queue != nullptr && (change != Change::add || sizeof(Word) != 8));
  return awaited ? ask(device, command, nullptr, old, sizeof(Word)) : post(device, command);
}

/// For what others write to this PE's heap.
template <typename IsMet, typename HasFailed>
SENNIT_DEVICE int await(shmemx_device_t device, IsMet is_met, HasFailed has_failed,
                        std::uint64_t nanoseconds) {
  const std::uint64_t start = platform::nanoseconds();
  for (unsigned looks = 1; !is_met(); ++looks, platform::pause()) {
    if (looks % 16 != 0) continue;  // The rest crosses the bus.
    if (has_failed()) return is_met() ? flush(device) : SHMEMX_PE_FAILED;
    if (is_stopped(device)) return SHMEMX_STOPPED;
    if (platform::nanoseconds() - start >= nanoseconds) return SHMEMX_TIMED_OUT;
  }
  return flush(device);
}

}  // namespace sennit::device::issue

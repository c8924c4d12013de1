#pragma once

// How a kernel drives a reliable connection of an mlx5 NIC (IBGDA). Programs use shmemx_device.hpp.
//
// Each work request fills one 64-byte block and asks for a completion, so completion N is request N's.

#include "shmemx.h"
#include "shmemx_platform.hpp"

namespace sennit::device::nic {

using namespace platform;

inline constexpr std::uint32_t least_depth = 64;
inline constexpr std::uint32_t longest_request = 1U << 30;

enum class Opcode : std::uint8_t { write = 0x08, read = 0x10, compare_swap = 0x11, add = 0x12 };

/// Memory as a NIC names it.
struct Place {
  std::uint64_t address;
  std::uint32_t key;

  SENNIT_DEVICE Place operator+(std::uint64_t offset) const { return {address + offset, key}; }
};

struct Request {
  Opcode opcode;
  Place remote;
  Place local;  ///< A write from address 0 is of the first bytes of `operand`.
  std::uint32_t size;
  std::uint64_t operand;
  std::uint64_t compare;
};

/// Four bytes of a work request or a completion are big-endian.
struct alignas(64) Entry {
  std::uint32_t words[16];
};

/// In the device's memory. What it points to is the host's, or the NIC's.
struct Queue {
  Entry* requests;
  Entry* completions;
  std::uint32_t* posted;    ///< The doorbell record.
  std::uint32_t* consumed;  ///< The completion queue's.
  std::uint64_t* doorbell;  ///< Null if the host rings it.
  std::uint32_t request_count;
  std::uint32_t completion_count;
  std::uint32_t number;
  // Counts of requests. None is above the one before it.
  std::uint64_t reserved;
  std::uint64_t written;
  std::uint64_t rung;
  std::uint64_t succeeded;
  std::uint32_t polling;
  std::uint32_t
      failure;  ///< The status of request `succeeded`, and of every later one, once that has failed.
};

/// How many requests may be outstanding. A NIC may take a completion queue that is quite full for overrun.
SENNIT_ANYWHERE inline std::uint32_t depth_of(const Queue& queue) {
  return queue.request_count < queue.completion_count / 2 ? queue.request_count : queue.completion_count / 2;
}

SENNIT_ANYWHERE constexpr std::uint32_t swapped(std::uint32_t word) {
  return word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24;
}

/// A completion's last word.
struct Trailer {
  std::uint32_t word;

  SENNIT_ANYWHERE bool is_blank() const { return word >> 28 == 15; }
  SENNIT_ANYWHERE bool is_success() const { return word >> 28 == 0; }
  SENNIT_ANYWHERE std::uint32_t owner() const { return word >> 24 & 1; }
  SENNIT_ANYWHERE std::uint16_t request() const { return static_cast<std::uint16_t>(swapped(word) >> 16); }
};

SENNIT_ANYWHERE inline std::uint32_t syndrome_of(const Entry& failure) { return failure.words[13] >> 24; }

/// The syndromes below 5 are faults on this side. A process that is ending refuses requests before it falls
/// silent.
SENNIT_ANYWHERE inline int status_of(std::uint32_t syndrome) {
  return syndrome < 5 ? SHMEMX_NO_RESOURCES : SHMEMX_PE_FAILED;
}

/// Reads the completions that have come, unless another thread is at it.
SENNIT_DEVICE inline void poll(Queue& queue) {
  const DeviceWord<std::uint32_t> polling(queue.polling);
  const DeviceWord<std::uint32_t> failure(queue.failure);
  const DeviceWord<std::uint64_t> succeeded(queue.succeeded);
  if (polling.load(memory_order_relaxed) != 0 || polling.exchange(1, memory_order_acquire) != 0) return;
  const std::uint64_t first = succeeded.load(memory_order_relaxed);
  std::uint64_t next = first;
  std::uint32_t status = failure.load(memory_order_relaxed);
  while (status == SHMEMX_OK) {
    Entry& completion = queue.completions[next % queue.completion_count];
    const Trailer trailer{load(completion.words[15])};
    if (trailer.is_blank() || trailer.owner() != next / queue.completion_count % 2) break;
    if (!trailer.is_success()) {
      status = static_cast<std::uint32_t>(status_of(syndrome_of(completion)));
    } else if (trailer.request() != static_cast<std::uint16_t>(next)) {
      status = SHMEMX_NO_RESOURCES;
    } else {
      ++next;
    }
  }
  if (next != first) store(*queue.consumed, swapped(static_cast<std::uint32_t>(next) & 0xffffff));
  succeeded.store(next, memory_order_release);
  failure.store(status, memory_order_release);
  polling.store(0, memory_order_release);
}

/// Waits for one of the queue's counts to reach `least`.
SENNIT_DEVICE inline int await(Queue& queue, std::uint64_t& count, std::uint64_t least,
                               std::uint32_t& stopped) {
  for (unsigned looks = 1;; ++looks, platform::pause()) {
    const std::uint32_t failure = DeviceWord<std::uint32_t>(queue.failure).load(memory_order_acquire);
    if (DeviceWord<std::uint64_t>(count).load(memory_order_acquire) >= least) return SHMEMX_OK;
    if (failure != SHMEMX_OK) return static_cast<int>(failure);
    if (&count == &queue.succeeded) poll(queue);
    if (looks % 16 == 0 && load(stopped) != 0) return SHMEMX_STOPPED;
  }
}

/// Waits for all the requests that have been posted.
SENNIT_DEVICE inline int drain(Queue& queue, std::uint32_t& stopped) {
  return await(queue, queue.succeeded, DeviceWord<std::uint64_t>(queue.reserved).load(memory_order_relaxed),
               stopped);
}

SENNIT_DEVICE inline Entry encode(const Request& request, std::uint32_t queue_number, std::uint64_t index) {
  constexpr std::uint32_t signalled = 0x08;
  constexpr std::uint32_t fenced = 0x80;  // Or a write could overtake a read or an atomic.
  constexpr std::uint32_t is_inline = 1U << 31;
  Entry entry{};
  std::uint32_t size = 4;
  const auto add = [&](std::uint32_t word) { entry.words[size++] = swapped(word); };
  const auto add_long = [&](std::uint64_t word) {
    add(static_cast<std::uint32_t>(word >> 32));
    add(static_cast<std::uint32_t>(word));
  };
  add_long(request.remote.address);
  add(request.remote.key);
  add(0);
  if (request.opcode == Opcode::compare_swap || request.opcode == Opcode::add) {
    add_long(request.operand);
    add_long(request.compare);
  }
  if (request.local.address == 0) {
    add(is_inline | request.size);
    entry.words[size++] = static_cast<std::uint32_t>(request.operand);
    entry.words[size++] = static_cast<std::uint32_t>(request.operand >> 32);
    add(0);
  } else {
    add(request.size);
    add(request.local.key);
    add_long(request.local.address);
  }
  entry.words[0] =
      swapped(static_cast<std::uint32_t>(index & 0xffff) << 8 | static_cast<std::uint32_t>(request.opcode));
  entry.words[1] = swapped(queue_number << 8 | size / 4);
  entry.words[2] = swapped(signalled | (request.opcode == Opcode::write ? fenced : 0));
  return entry;
}

/// What is written to the doorbell when this is the last request.
SENNIT_ANYWHERE inline std::uint64_t doorbell_for(const Entry& request) {
  return std::uint64_t{request.words[1]} << 32 | request.words[0];
}

/// Returns when the NIC can see the request or, if it is `awaited`, when it has ended.
SENNIT_DEVICE inline int post(Queue& queue, const Request& request, bool awaited, std::uint32_t& stopped) {
  const DeviceWord<std::uint64_t> reserved(queue.reserved);
  const std::uint64_t index = reserved.fetch_add(1, memory_order_relaxed);
  const std::uint32_t depth = depth_of(queue);
  int status = index < depth ? SHMEMX_OK : await(queue, queue.succeeded, index + 1 - depth, stopped);
  if (status != SHMEMX_OK) return status;
  const Entry entry = encode(request, queue.number, index);
  queue.requests[index % queue.request_count] = entry;
  if ((status = await(queue, queue.written, index, stopped)) != SHMEMX_OK) return status;
  // The last of a crowd rings for all. One of them may be waiting for room, so it is done at intervals too.
  if (reserved.load(memory_order_relaxed) == index + 1 || (index + 1) % (least_depth / 2) == 0) {
    store(*queue.posted, swapped(static_cast<std::uint32_t>(index + 1) & 0xffff));
    if (queue.doorbell != nullptr) store(*queue.doorbell, doorbell_for(entry));
    DeviceWord<std::uint64_t>(queue.rung).store(index + 1, memory_order_release);
  }
  DeviceWord<std::uint64_t>(queue.written).store(index + 1, memory_order_release);
  return await(queue, awaited ? queue.succeeded : queue.rung, index + 1, stopped);
}

}  // namespace sennit::device::nic

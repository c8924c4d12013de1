#pragma once

// What kernels and the host's proxy share. Programs use shmemx_device.hpp, and are rebuilt when this changes.

#include "shmemx_nic.hpp"

namespace sennit::device::ring {

inline constexpr std::uint32_t slot_count = 1024;
inline constexpr std::uint32_t cell_count = 1024;
inline constexpr std::size_t cell_payload = 248;
inline constexpr std::uint32_t bounce_count = 64;
inline constexpr std::size_t bounce_size = 64 << 10;
inline constexpr std::uint16_t no_cell = 0xffff;

enum class Action : std::uint8_t { put, get, atomic, quiet };
enum class Change : std::uint8_t { read, write, add, bit_and, bit_or, bit_xor, compare_swap };
/// Where a put's or a get's local bytes are.
enum class Local : std::uint8_t { in_value, in_cell, in_bounce, in_heap };
enum class Signalling : std::uint8_t { none, set, add };

struct Command {
  Action action;
  Change change;
  Local local;
  Signalling signalling;
  std::int32_t pe;
  std::uint64_t offset;  ///< In the heap.
  std::uint64_t size;
  std::uint64_t value;  ///< An operand, a put's bytes, a bounce buffer's index or an offset in the heap.
  std::uint64_t other;  ///< An atomic's comparand, or a put's signal value.
  std::uint64_t signal_offset;
  std::uint16_t cell;  ///< For the answer.
};

/// Serial number t has slot t % slot_count, whose sequence is 2t while it is free for that serial number and
/// 2t + 1 once posted.
struct alignas(64) Slot {
  std::uint64_t sequence;
  Command command;
};
static_assert(sizeof(Slot) == 64);

/// Answers come apart from the ring, so that one that is late holds up no slot.
struct alignas(64) Cell {
  static constexpr std::uint64_t unanswered = ~std::uint64_t{0};

  std::uint64_t status;
  alignas(8) unsigned char payload[cell_payload];
};

/// In the host's memory. The device only loads and stores here, so no read-modify-write crosses the bus.
struct Shared {
  Slot slots[slot_count];
  Cell cells[cell_count];
  alignas(64) unsigned char bounces[bounce_count][bounce_size];  ///< For long buffers outside the heap.
  std::uint64_t discarded;                                       ///< Where a NIC puts what nobody wants.
  std::uint32_t stopped;
  std::uint32_t error;           ///< The status of an operation that has failed, for every later quiet.
  std::uint32_t unacknowledged;  ///< Not 0 while a PE's failure is.
  std::uint32_t failures;        ///< Not 0 once any PE has failed.
};

/// At the end of the heap, for the collectives.
struct Workspace {
  std::uint64_t arrivals[32];  ///< For each round of a sync.
  alignas(64) unsigned char total[64 << 10];
  alignas(64) unsigned char part[64 << 10];
};

/// In the device's memory.
struct Target {
  unsigned char* heap;  ///< Null unless it is mapped.
  /// A word of the host's that is `alive` until the PE fails. For a mapped PE, the kernel of the host changes
  /// it.
  std::uint32_t* life;
  std::uint32_t alive;
  std::uint32_t dead;     ///< Saves a look across the bus, once that has been seen.
  std::uint32_t written;  ///< A quiet must look at it.
  nic::Queue* queue;      ///< Null without IBGDA.
  nic::Place heap_for_nic;
};

}  // namespace sennit::device::ring

/// In the device's memory.
struct shmemx_device {
  int me;
  int n_pes;
  unsigned char* heap;
  std::uint64_t heap_size;
  /// Every PE can do atomics on every heap. Otherwise all atomics go to the target's host or NIC, to be
  /// atomic with each other.
  bool all_direct;
  sennit::device::ring::Shared* shared;
  sennit::device::ring::Target* targets;
  sennit::device::ring::Workspace* workspace;
  sennit::device::nic::Place heap_for_nic;
  sennit::device::nic::Place shared_for_nic;
  std::uint64_t syncs;
  std::uint64_t next_serial;
  std::uint32_t next_cell;
  std::uint32_t next_bounce;
  std::uint32_t bounce_taken[sennit::device::ring::bounce_count];
  std::uint32_t cell_taken[sennit::device::ring::cell_count];
};

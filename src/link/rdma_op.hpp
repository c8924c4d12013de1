#pragma once

// What a NIC does by itself: reads of registered memory, and one-sided operations on allocated memory.

#include <memory>
#include <vector>

#include "base/gpu_memory.hpp"
#include "link/window.hpp"

namespace sennit::detail {

using RangeList = std::shared_ptr<const std::vector<Range>>;

/// A region that stays mapped until it is revoked, so that a link may register it once and for all.
struct RegisteredMemory {
  MutableBytes bytes;
  GpuMemory* gpu = nullptr;                            ///< Null for host memory.
  std::vector<std::shared_ptr<void>> registrations{};  ///< The link's. They may outlive it.
};

/// Where an RDMA read is to put a peer's PinnedBuffer.
struct ReadTarget {
  MutableBytes bytes;
  RegisteredMemory* memory = nullptr;  ///< Null unless they lie in such.
  /// The parts to be read, which do not overlap here. Null for all of `bytes`.
  RangeList ranges{};
  /// The offsets by which the ranges name the first byte here and there.
  std::uint64_t local_start = 0;
  std::uint64_t remote_start = 0;
};

/// A region, as its NIC knows it. No two regions of an endpoint ever have the same addresses.
struct RemoteKey {
  std::uint64_t address = 0;  ///< 0 if registration failed.
  std::uint32_t key = 0;
  std::uint16_t atomics = 0;  ///< Not 0 if the NIC's atomics are atomic with the CPU's.
  std::uint16_t port = 0;     ///< Which of its owner's ports knows the key.
};

/// The NIC may touch the memory until this is destroyed. It may outlive its link.
struct MemoryRegion {
  virtual ~MemoryRegion() = default;
  RemoteKey remote_key;  ///< For the connection that has registered it last.
};

struct RdmaOp {
  enum class Kind : std::uint8_t { write, read, add, swap_if_equal };
  enum class End : std::uint8_t {
    done,
    refused,  ///< The key was revoked. A write may have been done in part.
    skipped,  ///< It has had no effect, but for a part of a write, and nor have those after it.
    lost,     ///< Its answer never came, and it may have been done.
  };

  std::uint64_t id = 0;
  Kind kind = Kind::write;
  std::uint16_t port = 0;
  std::uint32_t key = 0;
  std::uint64_t address = 0;
  std::size_t size = 0;
  std::span<const Bytes> bytes{};  ///< Of a write. The link copies them.
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;
};

}  // namespace sennit::detail

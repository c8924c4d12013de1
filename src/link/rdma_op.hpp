#pragma once

// One-sided operations that the target's NIC does by itself, on allocated memory.

#include "link/window.hpp"

namespace sennit::detail {

/// A region, as its NIC knows it. No two regions of an endpoint ever have the same addresses.
struct RemoteKey {
  std::uint64_t address = 0;  ///< 0 if registration failed.
  std::uint32_t key = 0;
  std::uint32_t atomics = 0;  ///< Not 0 if the NIC's atomics are atomic with the CPU's.
};

/// The NIC may touch the memory until this is destroyed. It may outlive its link.
struct MemoryRegion {
  virtual ~MemoryRegion() = default;
  RemoteKey remote_key;
};

struct RdmaOp {
  enum class Kind : std::uint8_t { write, read, add, swap_if_equal };
  enum class End : std::uint8_t {
    done,
    refused,  ///< The key was revoked. A write may have been done in part.
    skipped,  ///< It came after one that was refused, and has had no effect.
    lost,     ///< Its answer never came, and it may have been done.
  };

  std::uint64_t id = 0;
  Kind kind = Kind::write;
  std::uint32_t key = 0;
  std::uint64_t address = 0;
  std::size_t size = 0;
  std::span<const Bytes> bytes{};  ///< Of a write. The link copies them.
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;
};

}  // namespace sennit::detail

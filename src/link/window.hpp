#pragma once

// Regions that the peers on one host reach with plain loads and stores.

#include <atomic>

#include "sennit/remote.hpp"

namespace sennit::detail {

/// How peers name a region, and what they may do with it.
struct Terms {
  Key key{};
  std::uint64_t base = 0;
  std::uint64_t size = 0;
  bool readable = false;
  bool writable = false;

  /// Why the access is not allowed, or `ok`.
  [[nodiscard]] Errc allow(std::uint64_t offset, std::uint64_t length, bool reads, bool writes) const {
    if ((reads && !readable) || (writes && !writable)) return Errc::access_denied;
    return offset < base || offset - base > size || length > size - (offset - base) ? Errc::out_of_bounds
                                                                                    : Errc::ok;
  }
};

/// Bytes in the sender's memory, which are the message for as long as `guard_address` holds `guard`.
struct RemoteBuffer {
  std::uint64_t address = 0;  ///< 0 if the bytes cannot be pulled.
  std::uint64_t guard_address = 0;
  std::uint64_t guard = 0;
  std::uint64_t key = 0;  ///< Not 0 for a PinnedBuffer. In a window, it is the region's.
};

/// Bytes that the peer may read, by its NIC or through a window, until this is destroyed.
struct PinnedBuffer {
  virtual ~PinnedBuffer() = default;
  RemoteBuffer buffer;
};

/// Zeroed memory for a region, which may outlive the link that made it.
class Allocation {
 public:
  virtual ~Allocation() = default;

  [[nodiscard]] virtual std::byte* data() const = 0;
  /// Comes before any Connection::share().
  virtual void publish(const Terms& /*terms*/) {}
  /// Shuts the peers' windows. A store that is under way still lands.
  virtual void revoke() {}
  /// Lets a peer that has a window read a message in this memory. Null if it cannot, or cannot now.
  virtual std::unique_ptr<PinnedBuffer> lend(Bytes /*message*/, std::uint64_t /*guard*/) noexcept {
    return nullptr;
  }
};

/// A peer's Allocation, mapped here.
class Window {
 public:
  using Latch = Mapped::Latch;

  virtual ~Window() = default;

  /// False from the moment that the region is revoked, its endpoint closes or its process ends.
  [[nodiscard]] bool is_open() const { return view.is_open(); }
  /// Copies from `offset` in a message that is lent. False, perhaps after writing to `into`, if it is not.
  [[nodiscard]] virtual bool read(const RemoteBuffer& /*from*/, std::uint64_t /*offset*/,
                                  MutableBytes /*into*/) const {
    return false;
  }

  Terms terms;
  Mapped view;
};

}  // namespace sennit::detail

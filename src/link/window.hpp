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

/// Zeroed memory for a region, which may outlive the link that made it.
class Allocation {
 public:
  virtual ~Allocation() = default;

  [[nodiscard]] virtual std::byte* data() const = 0;
  /// Comes before any Connection::share().
  virtual void publish(const Terms& /*terms*/) {}
  /// Shuts the peers' windows. A store that is under way still lands.
  virtual void revoke() {}
};

/// A peer's Allocation, mapped here.
class Window {
 public:
  using Latch = Mapped::Latch;

  virtual ~Window() = default;

  /// False from the moment that the region is revoked, its endpoint closes or its process ends.
  [[nodiscard]] bool is_open() const { return view.is_open(); }

  Terms terms;
  Mapped view;
};

}  // namespace sennit::detail

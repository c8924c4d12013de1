#pragma once

#include <bit>
#include <map>
#include <vector>

#include "base/address/contact.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

/// The endpoints that are known, in about 32 bytes each: what the peers on one host share is stored once.
class Directory {
 public:
  /// Throws std::bad_alloc.
  Peer intern(const Contact& contact);
  /// any_peer if it is not known.
  [[nodiscard]] Peer find(const Contact& contact) const;
  /// Makes a port name a new peer. Throws std::bad_alloc.
  Peer renew(const Contact& port);
  [[nodiscard]] bool knows(Peer peer) const { return static_cast<std::size_t>(peer) < entries_.size(); }
  [[nodiscard]] Contact contact(Peer peer) const;

 private:
  struct Host {
    std::uint64_t place;
    Ips ips;
    std::uint8_t key_hint;
    std::uint16_t directory_hint;

    friend auto operator<=>(const Host&, const Host&) = default;
  };
  struct Entry {
    Incarnation incarnation;
    std::uint32_t host;
    std::uint16_t port;
    std::uint8_t links;
  };

  Peer add(const Contact& contact);
  void index(Peer peer);
  [[nodiscard]] std::uint32_t mask() const { return static_cast<std::uint32_t>(slots_.size() - 1); }
  [[nodiscard]] std::size_t home(std::uint64_t hash) const { return hash >> 32 >> std::countl_zero(mask()); }
  [[nodiscard]] std::uint32_t mark(std::uint64_t hash) const {
    return static_cast<std::uint32_t>(hash) & ~mask();
  }
  std::uint32_t intern(const Host& host);

  std::vector<Entry> entries_;
  // Open addressing by incarnation. The bits that a peer's number leaves free hold more of the hash, which
  // spares a probe the cache miss of looking at an entry that is not the one.
  std::vector<std::uint32_t> slots_;
  std::vector<Host> hosts_;
  std::map<Host, std::uint32_t> host_numbers_;
  std::map<std::pair<Ips, std::uint16_t>, Peer> ports_;
};

}  // namespace sennit::detail

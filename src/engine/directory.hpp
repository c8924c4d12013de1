#pragma once

#include <map>
#include <vector>

#include "base/contact.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

/// The endpoints that are known, in about 32 bytes each: what the peers on one host share is stored once.
class Directory {
 public:
  /// Finds or adds. Throws std::bad_alloc.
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
    std::array<Ip, 2> ips;
    std::uint16_t key_hint;

    friend auto operator<=>(const Host&, const Host&) = default;
  };
  struct Entry {
    Incarnation incarnation;
    std::uint32_t host;
    std::uint16_t port;
    std::uint8_t offers;
  };

  Peer add(const Contact& contact);
  [[nodiscard]] std::size_t slot_for(const Incarnation& incarnation) const;
  std::uint32_t intern(const Host& host);

  std::vector<Entry> entries_;
  std::vector<Peer> slots_;  // Open addressing by incarnation; any_peer marks a free slot.
  std::vector<Host> hosts_;
  std::map<Host, std::uint32_t> host_numbers_;
  std::map<std::pair<std::array<Ip, 2>, std::uint16_t>, Peer> ports_;
};

}  // namespace sennit::detail

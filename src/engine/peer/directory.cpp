#include "engine/peer/directory.hpp"

#include <bit>

namespace sennit::detail {

namespace {

constexpr std::uint32_t free_slot = ~0U;

std::uint64_t hash_of(const Incarnation& incarnation) {
  const std::uint64_t mixed = (incarnation[0] * 0xc2b2ae3d27d4eb4f ^ incarnation[1]) * 0x9e3779b97f4a7c15;
  return mixed ^ mixed >> 32;
}

}  // namespace

Peer Directory::find(const Contact& contact) const {
  if (contact.names_port()) {
    const auto found = ports_.find({contact.ips, contact.port});
    return found != ports_.end() ? found->second : any_peer;
  }
  if (slots_.empty()) return any_peer;
  const std::uint64_t hash = hash_of(contact.incarnation);
  for (std::size_t i = home(hash); slots_[i] != free_slot; i = (i + 1) & mask()) {
    const std::uint32_t number = slots_[i] ^ mark(hash);
    if (number <= mask() && entries_[number].incarnation == contact.incarnation) return Peer{number};
  }
  return any_peer;
}

Peer Directory::intern(const Contact& contact) {
  if (const Peer known = find(contact); known != any_peer) return known;
  if (contact.names_port()) return renew(contact);
  if (2 * entries_.size() >= slots_.size()) {
    slots_ = std::vector(std::bit_ceil(2 * entries_.size() + 64), free_slot);
    for (std::uint32_t i = 0; i < entries_.size(); ++i) {
      if (!this->contact(Peer{i}).names_port()) index(Peer{i});
    }
  }
  const Peer peer = add(contact);
  index(peer);
  return peer;
}

Peer Directory::renew(const Contact& port) { return ports_[{port.ips, port.port}] = add(port); }

Peer Directory::add(const Contact& contact) {
  entries_.push_back({contact.incarnation,
                      intern(Host{contact.place, contact.ips, contact.key_hint, contact.directory_hint}),
                      contact.port, contact.links});
  return static_cast<Peer>(entries_.size() - 1);
}

Contact Directory::contact(Peer peer) const {
  const Entry& entry = entries_[static_cast<std::size_t>(peer)];
  const Host& host = hosts_[entry.host];
  return {.links = entry.links,
          .port = entry.port,
          .key_hint = host.key_hint,
          .directory_hint = host.directory_hint,
          .place = host.place,
          .incarnation = entry.incarnation,
          .ips = host.ips};
}

void Directory::index(Peer peer) {
  const auto number = static_cast<std::uint32_t>(peer);
  const std::uint64_t hash = hash_of(entries_[number].incarnation);
  std::size_t i = home(hash);
  while (slots_[i] != free_slot) i = (i + 1) & mask();
  slots_[i] = mark(hash) | number;
}

std::uint32_t Directory::intern(const Host& host) {
  if (!hosts_.empty() && hosts_.back() == host) return static_cast<std::uint32_t>(hosts_.size() - 1);
  if (const auto found = host_numbers_.find(host); found != host_numbers_.end()) return found->second;
  hosts_.push_back(host);
  return host_numbers_[host] = static_cast<std::uint32_t>(hosts_.size() - 1);
}

}  // namespace sennit::detail

#include "engine/directory.hpp"

#include <bit>

namespace sennit::detail {

Peer Directory::find(const Contact& contact) const {
  if (!contact.names_port()) return slots_.empty() ? any_peer : slots_[slot_for(contact.incarnation)];
  const auto found = ports_.find({contact.ips, contact.port});
  return found != ports_.end() ? found->second : any_peer;
}

Peer Directory::intern(const Contact& contact) {
  if (const Peer known = find(contact); known != any_peer) return known;
  if (contact.names_port()) return renew(contact);
  if (2 * entries_.size() >= slots_.size()) {
    slots_ = std::vector(std::bit_ceil(2 * entries_.size() + 64), any_peer);
    for (std::uint32_t i = 0; i < entries_.size(); ++i) slots_[slot_for(entries_[i].incarnation)] = Peer{i};
  }
  return slots_[slot_for(contact.incarnation)] = add(contact);
}

Peer Directory::renew(const Contact& port) { return ports_[{port.ips, port.port}] = add(port); }

Peer Directory::add(const Contact& contact) {
  entries_.push_back({contact.incarnation, intern(Host{contact.place, contact.ips, contact.key_hint}),
                      contact.port, contact.offers});
  return static_cast<Peer>(entries_.size() - 1);
}

Contact Directory::contact(Peer peer) const {
  const Entry& entry = entries_[static_cast<std::size_t>(peer)];
  const Host& host = hosts_[entry.host];
  return {.offers = entry.offers,
          .port = entry.port,
          .key_hint = host.key_hint,
          .place = host.place,
          .incarnation = entry.incarnation,
          .ips = host.ips};
}

std::size_t Directory::slot_for(const Incarnation& incarnation) const {
  const std::uint64_t hash = (incarnation[0] * 0xc2b2ae3d27d4eb4f ^ incarnation[1]) * 0x9e3779b97f4a7c15;
  for (std::size_t i = hash >> (64 - std::countr_zero(slots_.size()));; i = (i + 1) & (slots_.size() - 1)) {
    if (slots_[i] == any_peer || entries_[static_cast<std::size_t>(slots_[i])].incarnation == incarnation)
      return i;
  }
}

std::uint32_t Directory::intern(const Host& host) {
  if (!hosts_.empty() && hosts_.back() == host) return static_cast<std::uint32_t>(hosts_.size() - 1);
  if (const auto found = host_numbers_.find(host); found != host_numbers_.end()) return found->second;
  hosts_.push_back(host);
  return host_numbers_[host] = static_cast<std::uint32_t>(hosts_.size() - 1);
}

}  // namespace sennit::detail

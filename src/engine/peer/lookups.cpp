#include "engine/peer/lookups.hpp"

#include "sennit/active.hpp"

namespace sennit::detail {

Peer Lookups::add_peer(const Contact& contact) {
  Directory& directory = core_.channels.directory();
  const Peer peer = directory.intern(contact);
  const Channel* channel = core_.channels.get_used(peer);
  if (channel == nullptr) return peer;
  // Somebody else may listen there by now.
  return contact.names_port() && channel->tx.refusal != Errc::ok ? directory.renew(contact) : channel->peer;
}

void Lookups::on_found(Channel& named, const Contact& contact, const Contact& route) {
  Channels& channels = core_.channels;
  if (named.leaving()) return;
  const Peer peer = channels.directory().intern(contact);
  if (Channel* known = channels.get_used(peer)) return merge(named, *known);
  named.entry.found = std::make_unique<Contact>(route);
  channels.alias(peer, named);
  named.stop_connecting();
  channels.reach(named);
  channels.schedule(named, Task::write);
}

/// The listener is a peer already, and keeps its number.
void Lookups::merge(Channel& named, Channel& known) {
  Channels& channels = core_.channels;
  if (known.tx.refusal != Errc::ok || known.close.told == Channel::Farewell::goodbye)
    return channels.suspect(named, known.tx.refusal != Errc::ok ? known.tx.refusal : Errc::closed);

  channels.alias(named.peer, known);
  named.tx.outbox[Stage::queued].for_each([&](Send& send) {
    if (send.operation == Operation::call) {
      if (known.calls.open == max_open_calls) return sends_.end(send, Errc::too_large);
      ++known.calls.open;
    }
    sends_.redirect(send, known);
  });
  receiver_.redirect(named.peer, known);
  monitor_.redirect(named, known);
  channels.drop(named, Errc::cancelled);
  if (channels.reach(known)) channels.schedule(known, Task::write);
}

}  // namespace sennit::detail

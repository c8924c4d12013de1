// Addresses and settings as text, and addresses as bytes. Address::resolve() is left out, as it asks the
// network.

#include "base/settings/settings.hpp"
#include "engine/peer/directory.hpp"
#include "fuzz/fuzz.hpp"
#include "link/net/interfaces.hpp"

void sennit::detail::fuzz(Bytes input) {
  const std::string text(reinterpret_cast<const char*>(input.data()), input.size());
  for (const Result<Address>& address :
       {Address::parse(text), Address::parse("sennit://" + text),
        Address::from_bytes(input.first(std::min(input.size(), Address::size)))}) {
    if (!address) continue;
    require(Address::parse(address->to_string()).value() == *address && !address->location().empty());
    const Contact contact = Contact::of(*address);
    Directory directory;
    const Peer peer = directory.intern(contact);
    require(directory.find(directory.contact(peer)) == peer);
    require(net::choose_candidates({}, {.place = contact.place}, contact).size() <= contact.ips.size() + 1);
  }
  for (const Setting& setting : setting_table()) {
    Settings settings;
    setting.apply(text, settings);
  }
}

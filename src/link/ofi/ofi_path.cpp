#include "link/ofi/ofi_path.hpp"

#include "link/ofi/ofi_carrier.hpp"

namespace sennit::detail::ofi {
namespace {

using nic::DatagramHeader;

bool is_flying(const nic::Packet& packet) { return packet && packet.shared(); }

}  // namespace

OfiPath::OfiPath(Owner& owner, OfiCarrier& carrier) : DatagramPath(owner, carrier.board), carrier_(carrier) {
  unread_.reserve(Bulk::most_for_a_peer);
}

OfiPath::~OfiPath() {
  for (nic::Packet& packet : offered_) {
    if (is_flying(packet)) carrier_.bulk.retire(std::move(packet));
  }
}

Bytes OfiPath::address() const { return carrier_.card(); }

Status OfiPath::reach(Bytes address) {
  const auto own = load<OfiCarrier::CardHead>(carrier_.card().data());
  OfiCarrier::CardHead theirs{};
  if (!take(address, theirs) || address.empty() || theirs.provider != own.provider)
    return {Errc::peer_unreachable, "the two sides have different providers (see SENNIT_OFI_PROVIDER)"};
  has_bulk_ = own.has_bulk != 0 && theirs.has_bulk != 0;
  Result<Entry> inserted = carrier_.insert(address);
  if (inserted) to_ = std::move(*inserted);
  return inserted.status();
}

bool OfiPath::may_offer() const { return has_bulk_ && !std::ranges::all_of(offered_, is_flying); }

/// A slice waits for a long datagram rather than overtake the others in short ones.
std::size_t OfiPath::room() const {
  const std::size_t in_short_ones = DatagramPath::room();
  if (!has_bulk_) return in_short_ones;
  return may_offer() ? std::min(in_short_ones, Bulk::packet_size - sizeof(DatagramHeader)) : 0;
}

nic::Packet OfiPath::take_long() {
  if (!may_offer()) return {};
  return *std::ranges::find_if_not(offered_, is_flying) = carrier_.bulk.take_to_offer();
}

bool OfiPath::post(const nic::Packet& packet) {
  if (!health()) return false;
  if (packet.bytes().size() <= carrier_.packets.packet_size()) return carrier_.send(*this, to_, packet);
  nic::Packet note = carrier_.packets.take();
  if (!note) return false;
  auto header = load<DatagramHeader>(packet.bytes().data());
  header.flags |= DatagramHeader::by_reference;
  store(store(note.bytes().data(), header), carrier_.bulk.reference_to(packet));
  note.cut(sizeof header + sizeof(Reference));
  return carrier_.send(*this, to_, note);
}

void OfiPath::on_reference(const DatagramHeader& header, Bytes body) {
  Reference reference{};
  if (!has_bulk_ || !take(body, reference) || reference.size > Bulk::packet_size ||
      unread_.size() + reading_ == Bulk::most_for_a_peer)
    return fail(Errc::protocol_error, "it offered what it should not have");
  unread_.push_back(reference);
  receive(header, {});
}

void OfiPath::on_read(Bytes datagram) {
  --reading_;
  DatagramHeader header{};
  if (!take(datagram, header) || header.token != token())
    return fail(Errc::protocol_error, "what it offered was not there");
  header.flags |= DatagramHeader::wants_ack;
  receive(header, datagram);
}

Time OfiPath::tend() {
  for (nic::Packet& packet : offered_) {
    if (!is_flying(packet)) packet = {};
  }
  for (; !unread_.empty() && health(); unread_.erase(unread_.begin()), ++reading_) {
    nic::Packet packet = carrier_.bulk.take_to_read(reading_ == 0);
    if (packet) packet.cut(unread_.front().size);
    if (!packet || !carrier_.read(*this, to_, packet, unread_.front()))
      return std::min(DatagramPath::tend(), SystemClock().now() + 100us);
  }
  return DatagramPath::tend();
}

}  // namespace sennit::detail::ofi

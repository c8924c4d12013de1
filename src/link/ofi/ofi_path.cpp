#include "link/ofi/ofi_path.hpp"

#include "link/ofi/ofi_transport.hpp"

namespace sennit::detail::ofi {
namespace {

bool is_flying(const Packet& packet) { return packet && packet.shared(); }

}  // namespace

OfiPath::OfiPath(Owner& owner, OfiTransport& transport)
    : DatagramPath(owner, transport.demux), transport_(transport) {
  unread_.reserve(Bulk::most_for_a_peer);
}

OfiPath::~OfiPath() { OfiPath::stop(); }

Bytes OfiPath::address() const { return transport_.local_address(); }

Status OfiPath::reach(Bytes address) {
  const auto own = load<OfiTransport::AddressHead>(transport_.local_address().data());
  OfiTransport::AddressHead theirs{};
  if (!take(address, theirs) || address.empty() || theirs.provider != own.provider)
    return {Errc::peer_unreachable, "the two sides have different providers (see SENNIT_OFI_PROVIDER)"};
  has_bulk_ = own.has_bulk != 0 && theirs.has_bulk != 0;
  Result<Entry> inserted = transport_.insert(address);
  if (inserted) to_ = std::move(*inserted);
  return inserted.status();
}

bool OfiPath::may_expose() const { return has_bulk_ && !std::ranges::all_of(exposed_, is_flying); }

/// A slice waits for a long datagram rather than overtake the others in short ones.
std::size_t OfiPath::room() const {
  const std::size_t in_short_ones = DatagramPath::room();
  if (!has_bulk_) return in_short_ones;
  return may_expose() ? std::min(in_short_ones, Bulk::packet_size - sizeof(DatagramHeader)) : 0;
}

Packet OfiPath::take_long() {
  if (!may_expose()) return {};
  return *std::ranges::find_if_not(exposed_, is_flying) = transport_.bulk.take_to_expose();
}

bool OfiPath::post(const Packet& packet) {
  if (!health()) return false;
  if (packet.bytes().size() <= transport_.packets.packet_size()) return transport_.send(*this, to_, packet);
  Packet pointer = transport_.packets.take();
  if (!pointer) return false;
  auto header = load<DatagramHeader>(packet.bytes().data());
  header.flags |= DatagramHeader::by_reference;
  store(store(pointer.bytes().data(), header), transport_.bulk.reference_to(packet));
  pointer.cut(sizeof header + sizeof(Reference));
  return transport_.send(*this, to_, pointer);
}

void OfiPath::on_reference(const DatagramHeader& header, Bytes body) {
  if (!connected()) return;
  Reference reference{};
  if (!has_bulk_ || !take(body, reference) || reference.size > Bulk::packet_size ||
      unread_.size() + reading_ == Bulk::most_for_a_peer)
    return fail(Errc::protocol_error, "it sent an invalid RMA reference");
  unread_.push_back(reference);
  receive(header, {});
}

void OfiPath::on_read(Bytes datagram) {
  --reading_;
  DatagramHeader header{};
  if (!take(datagram, header) || header.token != token())
    return fail(Errc::protocol_error, "its RMA reference was stale");
  header.flags |= DatagramHeader::wants_ack;
  receive(header, datagram);
}

void OfiPath::stop() {
  DatagramPath::stop();
  unread_.clear();
  for (Packet& packet : exposed_) {
    if (is_flying(packet)) transport_.bulk.retire(std::move(packet));
  }
}

Time OfiPath::advance() {
  for (Packet& packet : exposed_) {
    if (!is_flying(packet)) packet = {};
  }
  for (; !unread_.empty() && health(); unread_.erase(unread_.begin()), ++reading_) {
    Packet packet = transport_.bulk.take_to_read(reading_ == 0);
    if (packet) packet.cut(unread_.front().size);
    if (!packet || !transport_.read(*this, to_, packet, unread_.front()))
      return std::min(DatagramPath::advance(), SystemClock().now() + 100us);
  }
  return DatagramPath::advance();
}

}  // namespace sennit::detail::ofi

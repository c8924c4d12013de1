#include "engine/send/offers.hpp"

#include "engine/send/slice_turn.hpp"

namespace sennit::detail {

bool Offers::can_push(const Send& send) const {
  const auto left_for_injects = static_cast<std::size_t>(core_.limits.credit_bytes / 12);
  const Channel& channel = *send.channel;
  return send.operation == Operation::send && channel.credit.covers(send.bytes.size() + left_for_injects) &&
         channel.outbox[Stage::streaming].empty() && channel.connection->takes_at_once(send.bytes.size());
}

bool Offers::make(Send& send, bool pushed) {
  Channel& channel = *send.channel;
  Connection& connection = *channel.connection;
  const std::size_t size = wire::header_size(send.data) + sizeof(wire::Offer);
  const Cargo cargo = pushed ? Cargo::receipt : Cargo::payload;  // It leaves with its first slice.
  std::byte* frame = connection.reserve(size, cargo);
  if (frame == nullptr) return false;

  wire::Offer offer{.size = send.bytes.size(), .send = Ledger::id_of(send), .buffer = {}};
  if (!pushed && connection.traits().pullable && send.bytes.contiguous()) {
    secret_ += 2;
    send.guard.store(secret_ | 1, std::memory_order_relaxed);
    offer.buffer = {.address = reinterpret_cast<std::uintptr_t>(send.bytes.data()),
                    .guard_address = reinterpret_cast<std::uintptr_t>(&send.guard),
                    .guard = secret_ | 1};
  } else if (!pushed && send.bytes.contiguous()) {
    send.lending.loan = connection.lend(send.bytes.pieces()[0]);
    if (send.lending.loan != nullptr) offer.buffer = send.lending.loan->buffer;
  }
  const unsigned flags = send.marks | (connection.traits().prefers_pull ? wire::Header::prefers_pull : 0U) |
                         (Ledger::needs_ack(send) ? wire::Header::wants_ack : 0U) |
                         (pushed ? wire::Header::pushed : 0U);
  store(wire::write_header(frame, wire::Kind::offer, flags, send.tag, send.data), offer);
  connection.commit(size, cargo);

  ledger_.open_exchange(send, pushed ? Stage::streaming : Stage::offered);
  if (!pushed) return true;
  send.transfer = wire::pushed_transfer;
  send.remaining = offer.size;
  try {
    stream(channel);
  } catch (const std::bad_alloc&) {
    core_.channels.enlist(channel, Chore::write);  // It is too late to refuse the send.
  }
  return true;
}

bool Offers::on_clear(Channel& channel, const wire::Clear& clear) {
  Send* send = ledger_.find(channel, clear.send);
  if (send == nullptr) return true;  // Abandoned.
  if (send->stage != Stage::offered || clear.size == 0 || clear.size > send->bytes.size()) return false;
  send->lending.loan.reset();
  send->transfer = clear.transfer;
  send->remaining = clear.size;
  channel.outbox.move(*send, Stage::streaming);
  core_.channels.enlist(channel, Chore::write);
  return true;
}

bool Offers::on_taken(Channel& channel, const wire::Taken& taken) {
  Send* send = ledger_.find(channel, taken.send);
  // A pull can finish after the last slice has been written.
  if (send == nullptr || send->stage == Stage::calling) return true;
  const Errc status = taken.abandoned != 0 ? Errc::abandoned : Errc::ok;
  if (send->stage == Stage::streamed) {
    ledger_.end(*send, status);
    return true;
  }
  if (send->stage != Stage::offered && send->stage != Stage::streaming) return false;
  ledger_.close_exchange(*send, status);
  return true;
}

void Offers::stream(Channel& channel) {
  for (SliceTurn turn(core_.channels, channel); Send* send = channel.outbox[Stage::streaming].front();) {
    if (!turn.write(send->transfer, send->bytes, send->offset, send->remaining)) return;
    ledger_.close_exchange(*send);
  }
}

}  // namespace sennit::detail

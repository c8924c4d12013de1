#include "engine/send/rendezvous_sender.hpp"

#include "engine/send/slice_turn.hpp"

namespace sennit::detail {

void RendezvousSender::lend(Send& send, const Grant& allocated) {
  // On the wire, a key of 0 means none.
  if (send.source_pin.pinned != nullptr || allocated.key == Key{}) return;
  if (target_.share(*send.channel, allocated))
    send.source_pin.pinned = allocated.shareable->allocation->lend(allocated.bytes, next_guard());
}

bool RendezvousSender::send_rts(Send& send, bool pushed) {
  Channel& channel = *send.channel;
  Connection& connection = *channel.connection();
  const std::size_t size = wire::header_size(send.data) + sizeof(wire::Rts);
  // A pushed RTS may wait in the link, to leave with its first slice.
  const FrameClass frame_class = pushed ? FrameClass::receipt : FrameClass::payload;
  const bool pullable = connection.traits().pullable && send.bytes.contiguous();
  if (const Bytes whole = send.bytes.contiguous() ? send.bytes.pieces()[0] : send.bytes.on_gpu();
      !pushed && !pullable && !whole.empty() && send.source_pin.pinned == nullptr)
    send.source_pin.pinned = zero_copy_.pin(channel, whole, send.bytes.packed());
  std::byte* frame = connection.reserve(size, frame_class);
  if (frame == nullptr) return false;

  wire::Rts rts{.size = send.bytes.size(), .send = SendTable::id_of(send), .buffer = {}};
  if (!pushed && send.source_pin.pinned != nullptr) {
    rts.buffer = send.source_pin.pinned->buffer;
  } else if (!pushed && pullable) {
    const std::uint64_t guard = next_guard();
    send.guard.store(guard, std::memory_order_relaxed);
    rts.buffer = {.address = reinterpret_cast<std::uintptr_t>(send.bytes.data()),
                  .guard_address = reinterpret_cast<std::uintptr_t>(&send.guard),
                  .guard = guard};
  }
  const unsigned flags = send.marks | (connection.traits().prefers_pull ? wire::Header::prefers_pull : 0U) |
                         (SendTable::needs_ack(send) ? wire::Header::wants_ack : 0U) |
                         (pushed ? wire::Header::pushed : 0U) |
                         (send.level == Level::matched ? wire::marks(0, wire::Header::awaits_match) : 0U);
  store(wire::write_header(frame, wire::Kind::rts, flags, send.tag, send.data), rts);
  connection.commit(size, frame_class);

  sends_.open_exchange(send, pushed ? Stage::streaming : Stage::awaiting_cts);
  if (!pushed) return true;
  send.transfer = wire::pushed_transfer;
  send.remaining = rts.size;
  try {
    stream(channel);
  } catch (const std::bad_alloc&) {
    core_.channels.schedule(channel, Task::write);  // It is too late to refuse the send.
  }
  return true;
}

bool RendezvousSender::on_cts(Channel& channel, const wire::Cts& cts) {
  Send* send = sends_.find(channel, cts.send);
  if (send == nullptr) return true;  // Abandoned.
  if (send->stage != Stage::awaiting_cts || cts.size > send->bytes.size()) return false;
  if (cts.size == 0) {
    if (send->bytes.on_gpu().empty()) return false;
    core_.channels.post(channel, wire::Vouch{.transfer = cts.transfer});
    sends_.close_exchange(*send);
    return true;
  }
  send->source_pin.pinned.reset();
  send->transfer = cts.transfer;
  send->remaining = cts.size;
  channel.tx.outbox.move(*send, Stage::streaming);
  core_.channels.schedule(channel, Task::write);
  return true;
}

bool RendezvousSender::on_fin(Channel& channel, const wire::Fin& fin) {
  Send* send = sends_.find(channel, fin.send);
  // A pull can finish after the last slice has been written.
  if (send == nullptr || send->stage == Stage::calling) return true;
  const Errc status = fin.abandoned != 0 ? Errc::abandoned : Errc::ok;
  if (send->stage == Stage::streamed) {
    sends_.end(*send, status);
    return true;
  }
  if (send->stage != Stage::awaiting_cts && send->stage != Stage::streaming && send->stage != Stage::lent)
    return false;
  sends_.close_exchange(*send, status);
  return true;
}

void RendezvousSender::stream(Channel& channel) {
  Outbox& outbox = channel.tx.outbox;
  for (SliceTurn turn(core_.channels, channel); Send* send = outbox[Stage::streaming].front();) {
    // A program that has asked for no word of a send's end may take the peer's word for it.
    const bool awaited =
        !send->reporting.quiet || send->reporting.counter != nullptr || send->reporting.internal;
    turn.lending(send->operation == Operation::send && !send->eager_only && awaited ? &send->loan : nullptr);
    if (!turn.write(send->transfer, send->bytes, send->offset, send->remaining)) {
      sends_.expire_if_unreadable(*send);
      break;
    }
    send->loan != 0 ? outbox.move(*send, Stage::lent) : sends_.close_exchange(*send);
  }
  while (Send* send = outbox[Stage::lent].front()) {
    if (!channel.connection()->has_released(send->loan)) break;
    send->loan = 0;
    sends_.close_exchange(*send);
  }
}

}  // namespace sennit::detail

#include "engine/receive/rendezvous_receiver.hpp"

#include "engine/protocol.hpp"

namespace sennit::detail {

Transfer& RendezvousReceiver::park(Channel& channel, const Message& message, const wire::Rts& rts,
                                   const wire::Header& header) {
  const std::uint8_t flags = header.flags;
  Transfer& transfer = pool_.make();
  transfer.channel = &channel;
  transfer.message = message;
  transfer.rts = rts;
  transfer.prefers_pull = (flags & wire::Header::prefers_pull) != 0;
  transfer.wants_ack = (flags & wire::Header::wants_ack) != 0;
  transfer.pushed = (flags & wire::Header::pushed) != 0;
  transfer.awaits_match = (flags & (wire::Header::call | wire::Header::answer | wire::Header::pushed)) == 0 &&
                          (header.code & wire::Header::awaits_match) != 0;
  if (transfer.pushed) channel.rx.pushed_transfer = Pool<Transfer>::id_of(transfer);
  channel.rx.parked.push_back(transfer);
  channel.rx.small_parked += transfer.is_small() ? 1 : 0;
  return transfer;
}

[[gnu::noinline]] void RendezvousReceiver::start(Transfer& transfer, Receive& receive) {
  transfer.receive = &receive;
  receive.transfer = &transfer;
  if (transfer.moving) return;
  if (transfer.holder != nullptr) unexpected_.drop(*std::exchange(transfer.holder, nullptr));
  begin(transfer, std::min(transfer.message.size, receive.buffer.size()));
}

void RendezvousReceiver::decline(Transfer& transfer) { begin(transfer, 0); }

[[gnu::noinline]] void RendezvousReceiver::take_in(Transfer& transfer) {
  unexpected_.allocate_payload(*transfer.holder);
  begin(transfer, transfer.message.size);
}

[[gnu::noinline]] bool RendezvousReceiver::try_take_in(Transfer& transfer) noexcept try {
  take_in(transfer);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void RendezvousReceiver::abandon(Transfer& transfer, Errc why) {
  core_.channels.post(*transfer.channel, wire::Fin{.send = transfer.rts.send, .abandoned = 1});
  end(transfer, why);
}

Unexpected* RendezvousReceiver::on_rts_cancel(Channel& channel, const wire::RtsCancel& rts_cancel) {
  const auto named = [&](const Transfer& each) { return each.rts.send == rts_cancel.send; };
  Transfer* transfer = channel.rx.moving.find(named);
  if (transfer == nullptr) transfer = channel.rx.parked.find(named);
  if (transfer == nullptr) return nullptr;  // It had ended already.
  Unexpected* left = transfer->receive == nullptr ? transfer->holder : nullptr;
  end(*transfer, Errc::abandoned);
  return left;
}

void RendezvousReceiver::begin(Transfer& transfer, std::uint64_t wanted) {
  Channel& channel = *transfer.channel;
  channel.rx.parked.remove(transfer);
  channel.rx.small_parked -= transfer.is_small() ? 1 : 0;
  channel.rx.moving.push_back(transfer);
  transfer.moving = true;
  transfer.wanted = wanted;
  if (start_read(transfer)) return;
  // A pull that fails is repeated by slices, and an Unpacker may see no byte twice.
  if (is_unpacked(transfer)) transfer.rts.buffer = {};
  const Pulling pulling = choose_pull(transfer, core_.oversubscribed);
  // Waiting for the next poll could miss a deadline, and after a take-in there may be no next poll.
  const bool pressed = transfer.receive == nullptr || transfer.receive->has_deadline;
  if (wanted == 0 || transfer.prefers_pull || pressed || pulling == Pulling::no)
    return move(transfer, pulling);
  // In an exchange the send is posted just after the receive. A pull now would hold its RTS back, and the
  // two sides would copy in turn.
  postpone(transfer, pulling);
}

void RendezvousReceiver::postpone(Transfer& transfer, Pulling pulling) {
  transfer.postponed = pulling;
  ++transfer.channel->rx.postponed;
  core_.channels.schedule(*transfer.channel, Task::write);
}

void RendezvousReceiver::advance(Channel& channel) {
  if (channel.rx.postponed == 0) return;
  Transfer* next = channel.rx.moving.back();
  for (std::size_t left = channel.rx.postponed; next->postponed == Pulling::no || --left > 0;)
    next = next->previous;
  for (std::uint64_t moved = 0; channel.rx.postponed > 0 && !channel.dropped();) {
    if (moved >= longest_pull) return core_.channels.schedule(channel, Task::write);
    Transfer& transfer = *std::exchange(next, next->next);
    const Pulling pulling = std::exchange(transfer.postponed, Pulling::no);
    if (pulling == Pulling::no) continue;
    --channel.rx.postponed;
    moved += transfer.wanted;
    move(transfer, pulling);
  }
}

void RendezvousReceiver::ask_for_postponed(Channel& channel) {
  if (std::exchange(channel.rx.postponed, 0) == 0) return;
  channel.rx.moving.for_each([&](Transfer& transfer) {
    if (std::exchange(transfer.postponed, Pulling::no) != Pulling::no) move(transfer, Pulling::no);
  });
}

void RendezvousReceiver::release_sender(std::uint64_t id) const {
  if (const Transfer* transfer = pool_.find(id))
    core_.channels.post(*transfer->channel, wire::Fin{.send = transfer->rts.send});
}

void RendezvousReceiver::move(Transfer& transfer, Pulling pulling) {
  Channel& channel = *transfer.channel;
  const bool by_pull =
      pulling == Pulling::yes || (pulling == Pulling::if_sending_too && channel.tx.outbox.holds_payload());
  // After a take-in there may be no next poll.
  if (by_pull && transfer.holder == nullptr && transfer.wanted - transfer.pulled > longest_pull &&
      window_of(transfer) != nullptr && pull_up_to(transfer, transfer.pulled + longest_pull))
    return postpone(transfer, pulling);
  if ((by_pull && pull(transfer)) || transfer.pushed) return;
  if (transfer.rts.buffer.address != 0) core_.channels.schedule(channel, Task::pull);
  ask_for_slices(transfer);
}

void RendezvousReceiver::ask_for_slices(Transfer& transfer) {
  core_.channels.post(*transfer.channel, wire::Cts{.send = transfer.rts.send,
                                                   .transfer = Pool<Transfer>::id_of(transfer),
                                                   .size = transfer.wanted});
}

/// Returns whether a read of the sender's pinned buffer has begun.
bool RendezvousReceiver::start_read(Transfer& transfer) {
  if (!ZeroCopy::is_gpu_loan(transfer.rts.buffer) &&
      (transfer.rts.buffer.key == 0 || window_of(transfer) != nullptr))
    return false;
  const RemoteBuffer from = std::exchange(transfer.rts.buffer, {});
  Channel& channel = *transfer.channel;
  const bool on_gpu = is_unpacked(transfer);
  if (transfer.pushed || transfer.wanted == 0 ||
      (channel.connection() == nullptr && !ZeroCopy::is_gpu_loan(from)))
    return false;
  const MutableBytes into = on_gpu ? transfer.receive->buffer.on_gpu() : room(transfer, 0);
  if (into.size() < transfer.wanted) return false;
  const std::uint64_t id = Pool<Transfer>::id_of(transfer);
  const ZeroCopy::Outcome outcome =
      zero_copy_.read(channel, from, {into.first(transfer.wanted)}, on_gpu, id, transfer.read);
  transfer.awaits_vouch = outcome == ZeroCopy::Outcome::copied;
  if (transfer.awaits_vouch)
    core_.channels.post(channel, wire::Cts{.send = transfer.rts.send, .transfer = id});
  return outcome != ZeroCopy::Outcome::declined;
}

bool RendezvousReceiver::on_vouch(const Channel& channel, const wire::Vouch& vouch) {
  Transfer* transfer = pool_.find(vouch.transfer);
  if (transfer == nullptr) return true;  // Its receive has been cancelled.
  if (transfer->channel != &channel || !transfer->awaits_vouch) return false;
  count(*transfer, transfer->wanted - transfer->received);
  return true;
}

void RendezvousReceiver::on_rdma_read(Channel& channel, std::uint64_t id, bool whole) {
  if (pool_.find(id) == nullptr) return;  // It was given up while this was spooled.
  Transfer& transfer = *pool_.find(id);
  transfer.read.reset();
  if (!whole) return ask_for_slices(transfer);
  core_.channels.post(channel, wire::Fin{.send = transfer.rts.send});
  end(transfer, Errc::ok);
}

Transfer* RendezvousReceiver::find(const Channel& channel, Slice slice) const {
  return pool_.find(slice.transfer == wire::pushed_transfer ? channel.rx.pushed_transfer : slice.transfer);
}

MutableBytes RendezvousReceiver::room(Transfer& transfer, std::uint64_t offset) {
  const std::uint64_t left = transfer.wanted - offset;
  return transfer.holder != nullptr ? transfer.holder->payload.bytes().subspan(offset, left)
                                    : transfer.receive->buffer.run(offset, left);
}

bool RendezvousReceiver::is_expected(const Transfer& transfer, Channel& channel, Slice slice,
                                     std::size_t size) {
  const bool expected =
      transfer.channel == &channel && transfer.moving && slice.offset == transfer.received &&
      size <= (transfer.pushed ? transfer.message.size : transfer.wanted) - transfer.received;
  if (!expected)
    core_.channels.expel(channel, Errc::protocol_error, "it sent a slice that was not asked for");
  return expected;
}

Sink::Placement RendezvousReceiver::place(Channel& channel, Slice slice, std::size_t size) {
  Transfer* transfer = find(channel, slice);
  // A slice can be overtaken by a pull, or by the end of its receive.
  if (transfer == nullptr || !is_expected(*transfer, channel, slice, size)) return {nullptr, size};
  if (is_unpacked(*transfer))
    return {landing_.data(), std::min({size, landing_.size(), transfer->wanted - slice.offset})};
  const MutableBytes into = room(*transfer, slice.offset);
  return {into.data(), std::min(size, into.size())};
}

void RendezvousReceiver::on_placed(Channel& channel, Slice slice, std::size_t size) {
  Transfer& transfer = *find(channel, slice);
  if (is_unpacked(transfer)) transfer.receive->buffer.unpack(transfer.received, Bytes(landing_).first(size));
  count(transfer, size);
}

bool RendezvousReceiver::unpack(Channel& channel, Slice slice, Bytes bytes) {
  Transfer* transfer = find(channel, slice);
  if (transfer == nullptr || !is_unpacked(*transfer)) return false;
  if (!is_expected(*transfer, channel, slice, bytes.size())) return true;
  bytes = bytes.first(std::min(bytes.size(), transfer->wanted - slice.offset));
  transfer->receive->buffer.unpack(slice.offset, bytes);
  count(*transfer, bytes.size());
  return true;
}

void RendezvousReceiver::count(Transfer& transfer, std::size_t size) {
  transfer.received += size;
  if (transfer.received < transfer.wanted) return;
  if (transfer.wants_ack)
    core_.channels.post(*transfer.channel, wire::Fin{.send = transfer.rts.send}, FrameClass::receipt);
  end(transfer, Errc::ok);
}

bool RendezvousReceiver::pull_up_to(Transfer& transfer, std::uint64_t end) {
  Channel& channel = *transfer.channel;
  RemoteBuffer& from = transfer.rts.buffer;
  const auto read = [&](std::uint64_t offset, MutableBytes into) {
    if (from.key != 0) return window_of(transfer) != nullptr && window_of(transfer)->read(from, offset, into);
    return std::ranges::any_of(
        core_.links, [&](const auto& link) { return link->pull(channel.peer, from, offset, into); });
  };
  // What a failed pull leaves in the buffer lies past `received`, so the slices overwrite it.
  for (transfer.pulled = std::max(transfer.pulled, transfer.received); transfer.pulled < end;) {
    MutableBytes into = room(transfer, transfer.pulled);
    into = into.first(std::min(into.size(), end - transfer.pulled));
    if (from.address == 0 || !read(transfer.pulled, into)) {
      from = {};
      return false;
    }
    transfer.pulled += into.size();
  }
  return true;
}

bool RendezvousReceiver::pull(Transfer& transfer) {
  if (!pull_up_to(transfer, transfer.wanted)) return false;
  core_.channels.post(*transfer.channel, wire::Fin{.send = transfer.rts.send});
  end(transfer, Errc::ok);
  return true;
}

Time RendezvousReceiver::tick(Time now) {
  Time next = never;
  core_.channels.run(Task::pull,
                     [&](Channel& channel) { next = std::min(next, pull_if_silent(channel, now)); });
  return next;
}

Time RendezvousReceiver::pull_if_silent(Channel& channel, Time now) {
  Transfer* transfer =
      channel.rx.moving.find([](const Transfer& each) { return each.rts.buffer.address != 0; });
  if (transfer == nullptr || channel.dropped()) {
    channel.rx.silent_since = never;
    return never;
  }
  core_.channels.schedule(channel, Task::pull);
  if (std::exchange(channel.rx.slices_seen, channel.rx.slices) != channel.rx.slices ||
      channel.rx.silent_since == never) {
    channel.rx.silent_since = now;
  }
  // Slices are faster than a pull, so the more is left, the longer a silent sender is waited for.
  const Time due = channel.rx.silent_since + 50us + Duration((transfer->wanted - transfer->received) / 32);
  if (now < due) return due;
  pull(*transfer);
  return now;
}

void RendezvousReceiver::fail(Channel& channel, Errc reason) {
  for (const List<Transfer>* list : {&channel.rx.moving, &channel.rx.parked}) {
    list->for_each([&](Transfer& transfer) {
      --channel.rx.messages;  // A farewell must not confirm it.
      end(transfer, reason);
    });
  }
}

void RendezvousReceiver::end(Transfer& transfer, Errc status) {
  transfer.read.reset();
  if (transfer.postponed != Pulling::no) --transfer.channel->rx.postponed;
  (transfer.moving ? transfer.channel->rx.moving : transfer.channel->rx.parked).remove(transfer);
  if (!transfer.moving && transfer.is_small()) --transfer.channel->rx.small_parked;
  if (transfer.is_answer) {
    --transfer.channel->calls.open;
    core_.relieved = true;
  }
  if (Unexpected* holder = transfer.holder) {
    holder->transfer = nullptr;
    holder->lost = status;
    if (holder->is_call) core_.channels.schedule(*transfer.channel, Task::dispatch);
    if (transfer.receive != nullptr) unexpected_.deliver(*holder, *transfer.receive);
  } else if (transfer.receive != nullptr) {
    receives_.end(*transfer.receive, transfer.message, status);
  }
  pool_.recycle(transfer);
}

}  // namespace sennit::detail

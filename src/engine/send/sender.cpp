#include "engine/send/sender.hpp"

#include "engine/protocol.hpp"
#include "sennit/active.hpp"

namespace sennit::detail {

namespace {

// Before asking for small RTSs to be taken in, at the cost of a copy. Most receives are posted sooner.
constexpr Duration rts_patience = 1ms;
// Before adding slots unasked, which slows a runaway sender. A receiver that waits grants them at once.
constexpr Duration slot_patience = 1s;

}  // namespace

void Sender::depend(Send& send) {
  send.access.request.flags |= wire::Request::depends;
  if (send.fence) send.access.request.flags |= wire::Request::fenced;
  order::depend(send, core_.completions);
}

Status Sender::admit(Channel& channel, Operation operation, bool continues) {
  if (channel.tx.refusal != Errc::ok) return channel.tx.refusal;
  // The caller's limit on calls bounds the replies, and a schedule its own messages.
  if (operation != Operation::reply && operation != Operation::collective && !continues && full(channel))
    return Errc::busy;
  if (operation == Operation::call && channel.calls.open == max_open_calls) return Errc::busy;
  return operation == Operation::flush ? Status() : core_.channels.connect(channel);
}

/// Writes the send or queues it. False if it can do neither.
bool Sender::start(Send& send) {
  Channel& channel = *send.channel;
  const bool launched = offload_.launch(send);
  if (!launched && channel.connection() != nullptr && channel.tx.outbox[Stage::queued].empty() && write(send))
    return true;
  if (!launched && send.eager_only) {
    // Kept here, an inject would wait for the user's next call, which might never come. So only the first
    // few are kept, while the link may still be connecting.
    if (std::max(channel.tx.messages, channel.tx.outbox.size()) >= core_.limits.sends_per_peer) return false;
    if (send.copy.size() == 0) send.keep(core_.memory, send.bytes.pieces());
  }
  channel.tx.outbox.move(send, Stage::queued);
  return true;
}

bool Sender::full(Channel& channel) {
  if (core_.completions.size() >= core_.limits.sends) return true;
  if (sends_.size() < slots_ || channel.tx.outbox.size() < core_.limits.sends_per_peer) return false;
  out_of_slots_ = true;
  complain(channel, wire::Starved::for_slots);
  return true;
}

Status Sender::flush(Channel& channel, const FlushOptions& options) {
  if (Status admitted = admit(channel, Operation::flush); !admitted) return admitted;
  queue_flush(sends_.open(&channel, Operation::flush, options.level, {options.context}, options.timeout));
  return {};
}

Status Sender::flush_all(const FlushOptions& options) {
  out_of_slots_ |= sends_.size() >= slots_;
  if (core_.completions.size() >= core_.limits.sends || sends_.size() >= slots_) return Errc::busy;
  Send& whole = sends_.open(nullptr, Operation::flush, options.level, {options.context}, options.timeout);
  whole.remaining = 1;  // Keeps it open until every part has been made.
  for (Errc& missed : std::span(core_.missed).first(static_cast<std::size_t>(options.level) + 1)) {
    if (missed != Errc::ok) whole.outcome = std::exchange(missed, Errc::ok);
  }
  core_.channels.for_each([&](Channel& channel) {
    if (channel.tx.refusal != Errc::ok) return;
    try {
      Send& part = sends_.open(&channel, Operation::flush, options.level, {});
      part.whole = &whole;
      ++whole.remaining;
      queue_flush(part);
    } catch (const std::bad_alloc&) {
      whole.outcome = Errc::no_resources;
    }
  });
  if (--whole.remaining == 0) sends_.end(whole, whole.outcome);
  return {};
}

void Sender::queue_flush(Send& flush) {
  Channel& channel = *flush.channel;
  order::depend(flush, core_.completions);
  if (!channel.tx.outbox[Stage::queued].empty()) return channel.tx.outbox.move(flush, Stage::queued);
  if (channel.tx.messages == 0) return sends_.end(flush, Errc::ok);
  sends_.start_flush(flush);
}

bool Sender::on_credit(Channel& channel, const wire::Credit& credit) {
  core_.channels.schedule(channel, Task::write);
  if (credit.slots != 0 && std::exchange(channel.tx.slots_stuck, false) && sends_.size() >= slots_ &&
      slots_ < core_.limits.most_sends)
    slots_ += core_.limits.sends;
  return channel.tx.credit.add(credit);
}

Time Sender::tick(Time now) {
  Time next = watch_slots(now);
  core_.channels.run(Task::watch_rts,
                     [&](Channel& channel) { next = std::min(next, watch_small_rts(channel, now)); });
  return next;
}

/// Adds slots when no send ends, since what those sends wait for may need one that is `busy`.
Time Sender::watch_slots(Time now) {
  if (sends_.size() < core_.limits.sends / 2) slots_ = core_.limits.sends;
  out_of_slots_ =
      out_of_slots_ && sends_.size() >= slots_ && slots_ * sizeof(Send) < core_.limits.unexpected_bytes;
  if (!out_of_slots_) return stalled_since_ = never;
  if (std::exchange(ended_seen_, sends_.ended()) != sends_.ended() || stalled_since_ == never)
    stalled_since_ = now;
  if (now < stalled_since_ + slot_patience) return stalled_since_ + slot_patience;
  slots_ += core_.limits.sends;
  core_.relieved = true;
  return stalled_since_ = never;
}

/// A program that posts nothing more while a small RTS is open may be waiting for it to end.
Time Sender::watch_small_rts(Channel& channel, Time now) {
  if (channel.open(Send::Role::small_rts) == 0) return channel.tx.rts_quiet_since = never;
  core_.channels.schedule(channel, Task::watch_rts);
  const std::uint64_t activity = channel.tx.messages + channel.tx.exchanges_begun - channel.tx.exchanges_open;
  if (std::exchange(channel.tx.rts_activity_seen, activity) != activity ||
      channel.tx.rts_quiet_since == never)
    channel.tx.rts_quiet_since = now;
  if (now < channel.tx.rts_quiet_since + rts_patience) return channel.tx.rts_quiet_since + rts_patience;
  if (channel.tx.outbox[Stage::awaiting_cts].empty()) return never;
  if (const std::optional<wire::Starved> starved = channel.tx.credit.complain(wire::Starved::for_fins)) {
    core_.channels.post(channel, *starved);
    channel.tx.rts_quiet_since = now;
  }
  return never;
}

void Sender::advance(Channel& channel) {
  if (channel.connection() == nullptr || channel.tx.outbox.size() == 0) return;
  const List<Send>& queue = channel.tx.outbox[Stage::queued];
  for (Send* send = queue.front(); send != nullptr; send = queue.front()) {
    while (send != nullptr && (send->access.offloaded || offload_.launch(*send))) send = send->next;
    if (send != queue.front()) break;
    if (send->operation == Operation::flush) {
      sends_.start_flush(*send);
    } else if (!write(*send)) {
      break;
    }
  }
  rendezvous_.stream(channel);
  sends_.write_markers(channel);
}

bool Sender::write(Send& send) {
  Channel& channel = *send.channel;
  if (!send.access.started) {
    if (send.after_failure) {
      sends_.end(send, Errc::after_failure);
      return true;
    }
    if (!order::may_start(send)) return false;
  }
  const std::size_t size = send.bytes.size();
  switch (const Protocol protocol = choose_protocol(send, core_.limits, regions_)) {
    case Protocol::wait_for_credit: complain(channel, channel.tx.credit.lack()); return false;
    case Protocol::request:
    case Protocol::streamed: return initiator_.write(send, protocol == Protocol::streamed);
    case Protocol::mapped: return initiator_.copy_mapped(send);
    case Protocol::eager:
    case Protocol::pushed:
      if (!(protocol == Protocol::eager ? write_eagerly(send) : rendezvous_.send_rts(send, true)))
        return false;
      charge(channel, size);
      return true;
    case Protocol::lent:
      rendezvous_.lend(send, regions_.grant_allocated(send.bytes.pieces()[0]));
      [[fallthrough]];
    case Protocol::rendezvous:
      if (!rendezvous_.send_rts(send, false)) return false;
      charge(channel, 0);
      channel.tx.rendezvous_bytes += size;
  }
  return true;
}

bool Sender::write_eagerly(Send& send) {
  Channel& channel = *send.channel;
  const bool wants_ack = SendTable::needs_ack(send);
  std::array<std::byte, wire::max_header_size> header{};
  const std::byte* end =
      wire::write_header(header.data(), wire::Kind::message,
                         send.marks | (wants_ack ? wire::Header::wants_ack : 0U), send.tag, send.data);
  if (!channel.connection()->send(Bytes(header.cbegin(), end), send.bytes.pieces())) return false;
  if (wants_ack) {
    ++channel.tx.acks_asked;
    sends_.await_ack(send);
  } else {
    sends_.end(send, Errc::ok);
  }
  return true;
}

void Sender::complain(Channel& channel, std::uint32_t need) {
  const std::optional<wire::Starved> starved = channel.tx.credit.complain(need);
  if (!starved) return;
  ++channel.tx.stalls;
  channel.tx.slots_stuck |= need == wire::Starved::for_slots;
  core_.channels.post(channel, *starved);
}

}  // namespace sennit::detail

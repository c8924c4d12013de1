#include "engine/send/sender.hpp"

#include "sennit/active.hpp"

namespace sennit::detail {

namespace {

// Most receives are posted sooner, and then the message is copied only once.
constexpr Duration rts_patience = 1ms;
// A receiver that waits asks for more sends at once. This is for one that does not, and slows a runaway
// sender.
constexpr Duration slot_patience = 1s;

}  // namespace

void Sender::vouch(Send& send) {
  send.access.request.flags |= wire::Request::vouches;
  if (send.fence) send.access.request.flags |= wire::Request::fenced;
  order::vouch(send, core_.completions);
}

Status Sender::admit(Channel& channel, Operation operation) {
  if (channel.refusal != Errc::ok) return channel.refusal;
  // The caller's limit on calls bounds the replies.
  if (operation != Operation::reply && full(channel)) return Errc::busy;
  if (operation == Operation::call && channel.calls_open == max_open_calls) return Errc::busy;
  return operation == Operation::flush ? Status() : core_.channels.connect(channel);
}

/// Writes the send or queues it. False if it can do neither.
bool Sender::start(Send& send) {
  Channel& channel = *send.channel;
  const bool launched = offload_.launch(send);
  if (!launched && channel.connection != nullptr && channel.outbox[Stage::queued].empty() && write(send))
    return true;
  if (!launched && send.eager_only) {
    // Kept here, an inject would wait for the user's next call, which might never come. So only the first
    // few are kept, while the link may still be finding its way.
    if (std::max(channel.messages_sent, channel.outbox.size()) >= core_.limits.sends_per_peer) return false;
    if (send.copy.size() == 0) send.keep(core_.memory, send.bytes.pieces());
  }
  channel.outbox.move(send, Stage::queued);
  return true;
}

bool Sender::full(Channel& channel) {
  if (core_.completions.size() >= core_.limits.sends) return true;
  if (sends_.size() < slots_ || channel.outbox.size() < core_.limits.sends_per_peer) return false;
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
    if (channel.refusal != Errc::ok) return;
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
  order::vouch(flush, core_.completions);
  if (!channel.outbox[Stage::queued].empty()) return channel.outbox.move(flush, Stage::queued);
  if (channel.messages_sent == 0) return sends_.end(flush, Errc::ok);
  sends_.start_flush(flush);
}

bool Sender::on_credit(Channel& channel, const wire::Credit& credit) {
  core_.channels.schedule(channel, Task::write);
  if (credit.slots != 0 && std::exchange(channel.slots_stuck, false) && sends_.size() >= slots_ &&
      slots_ < core_.limits.most_sends)
    slots_ += core_.limits.sends;
  return channel.credit.add(credit);
}

Time Sender::tick(Time now) {
  Time next = watch_slots(now);
  core_.channels.run(Task::watch_rts,
                     [&](Channel& channel) { next = std::min(next, watch_small_rts(channel, now)); });
  return next;
}

/// What the outstanding sends wait for may itself wait for a send that is busy.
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
  if (channel.open(Send::Role::small_rts) == 0) return channel.rts_quiet_since = never;
  core_.channels.schedule(channel, Task::watch_rts);
  const std::uint64_t activity = channel.messages_sent + channel.exchanges_begun - channel.exchanges_open;
  if (std::exchange(channel.rts_activity_seen, activity) != activity || channel.rts_quiet_since == never)
    channel.rts_quiet_since = now;
  if (now < channel.rts_quiet_since + rts_patience) return channel.rts_quiet_since + rts_patience;
  if (channel.outbox[Stage::awaiting_cts].empty()) return never;
  if (const std::optional<wire::Starved> starved = channel.credit.complain(wire::Starved::for_fins)) {
    core_.channels.post(channel, *starved);
    channel.rts_quiet_since = now;
  }
  return never;
}

void Sender::advance(Channel& channel) {
  if (channel.connection == nullptr || channel.outbox.size() == 0) return;
  const List<Send>& queue = channel.outbox[Stage::queued];
  for (Send* send = queue.front(); send != nullptr; send = queue.front()) {
    while (send != nullptr && (send->access.on_rdma_op || offload_.launch(*send))) send = send->next;
    if (send != queue.front()) break;
    if (send->operation == Operation::flush) {
      sends_.start_flush(*send);
    } else if (!write(*send)) {
      break;
    }
  }
  rendezvous_sender_.stream(channel);
  sends_.write_markers(channel);
}

bool Sender::write(Send& send) {
  Channel& channel = *send.channel;
  if (!send.access.started) {
    if (send.after_failure) {
      sends_.end(send, Errc::after_failure);
      return true;
    }
    if (order::must_wait(send)) return false;
  }
  if (!send.is_message()) {
    if (!send.data || send.access.started || channel.credit.covers(0)) return initiator_.write(send);
    complain(channel, channel.credit.lack());
    return false;
  }
  const std::size_t size = send.bytes.size();
  const bool eager = size <= channel.connection->traits().eager_limit && channel.credit.covers(size);
  if (!eager && (send.eager_only || !channel.credit.covers(0))) {
    complain(channel, channel.credit.lack());
    return false;
  }
  const bool pushed = !eager && rendezvous_sender_.can_push(send);
  if (!(eager ? write_eagerly(send) : rendezvous_sender_.make(send, pushed))) return false;
  charge(channel, eager || pushed ? size : 0);
  if (!eager && !pushed) channel.bytes_by_rendezvous += size;
  return true;
}

bool Sender::write_eagerly(Send& send) {
  Channel& channel = *send.channel;
  const bool wants_ack = SendTable::needs_ack(send);
  std::array<std::byte, wire::max_header_size> header{};
  const std::byte* end =
      wire::write_header(header.data(), wire::Kind::message,
                         send.marks | (wants_ack ? wire::Header::wants_ack : 0U), send.tag, send.data);
  if (!channel.connection->send(Bytes(header.cbegin(), end), send.bytes.pieces())) return false;
  if (wants_ack) {
    ++channel.acks_asked;
    sends_.await_ack(send);
  } else {
    sends_.end(send, Errc::ok);
  }
  return true;
}

void Sender::complain(Channel& channel, std::uint32_t need) {
  const std::optional<wire::Starved> starved = channel.credit.complain(need);
  if (!starved) return;
  ++channel.stalls;
  channel.slots_stuck |= need == wire::Starved::for_slots;
  core_.channels.post(channel, *starved);
}

}  // namespace sennit::detail

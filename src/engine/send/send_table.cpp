#include "engine/send/send_table.hpp"

#include "engine/send/order.hpp"

namespace sennit::detail {

namespace {

constexpr std::array written_stages{Stage::streamed, Stage::unacked, Stage::unmarked};
constexpr std::array unwritten_stages{Stage::streaming, Stage::awaiting_cts, Stage::reading, Stage::flushing,
                                      Stage::queued};

void end_loan(Send& send) {
  if (send.loan != 0) [[unlikely]]
    send.channel->connection()->release(std::exchange(send.loan, 0));
}

/// Must precede the user's reuse of the buffers, so that a receiver that is pulling sees the guard cleared.
void drop_guard(Send& send) {
  end_loan(send);
  send.source_pin.pinned.reset();
  send.target_read.read.reset();
  if (send.access.batch != nullptr) [[unlikely]]
    send.access.batch->stream.stop();
  if (send.guard.load(std::memory_order_relaxed) == 0) return;
  send.guard.store(0, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace

Send& SendTable::open(Channel* channel, Operation operation, Level level, const Reporting& reporting,
                      Duration timeout) {
  core_.completions.make_room();
  Send& send = pool_.make();
  try {
    core_.deadlines.add({send.deadline = core_.deadlines.after(timeout), id_of(send), true});
  } catch (const std::bad_alloc&) {
    pool_.recycle(send);
    throw;
  }
  core_.completions.reserve();
  if (channel == nullptr) whole_flushes_.push_back(send);
  send.channel = channel;
  send.operation = operation;
  send.level = level;
  send.reporting = reporting;
  send.sequence = ++core_.posts;
  return send;
}

[[gnu::noinline]] void SendTable::expire_if_unreadable(Send& send) {
  if (send.unreadable()) core_.deadlines.add({send.deadline = core_.deadlines.after({}), id_of(send), true});
}

void SendTable::withdraw(Send& send) {
  end_loan(send);
  if (!send.orphan) core_.completions.unreserve();
  forget(send);
}

void SendTable::end(Send& send, Errc status) {
  drop_guard(send);
  if (send.operation == Operation::call && status == Errc::ok)
    return send.channel->tx.outbox.move(send, Stage::calling);
  core_.relieved = true;
  ++ended_;
  if (send.channel != nullptr) send.channel->tx.slots_stuck = false;
  if (send.after_failure && send.operation == Operation::flush && status == Errc::ok)
    status = Errc::after_failure;
  if (Send* whole = send.whole) {
    withdraw(send);
    if (whole->outcome == Errc::ok) whole->outcome = status;
    if (--whole->remaining == 0) end(*whole, whole->outcome);
    return;
  }
  if (send.operation == Operation::reply) --send.channel->calls.answers_owed;
  if (!send.orphan) report(send, status);
  forget(send);
}

void SendTable::disown(Send& send, Errc status) {
  if (send.target_read.read != nullptr) core_.channels.post(*send.channel, send.target_read.end(true));
  drop_guard(send);
  report(send, status);
  send.orphan = true;
  if (send.role == Send::Role::long_get) release(send);  // What it reads no longer matters.
}

void SendTable::report(const Send& send, Errc status) {
  if (status != Errc::ok) [[unlikely]] {
    order::on_failure(send);
    // The close report gets it too, as a completion during close may never be read.
    if (status == Errc::after_failure && core_.closing && send.operation != Operation::flush &&
        send.channel->monitor.unconfirmed == Errc::ok)
      send.channel->monitor.unconfirmed = status;
    if (send.channel != nullptr) core_.channels.schedule(*send.channel, Task::write);
  }
  core_.completions.complete(send.reporting, status, [&](Completion& done) {
    done.operation = send.operation;
    done.peer = send.channel != nullptr ? send.channel->peer : any_peer;
    if (status == Errc::ok) done.size = is_message(send.operation) ? send.bytes.size() : send.access.size();
    if (send.operation != Operation::send) return;
    done.tag = send.tag.value();
    done.tagged = send.tag.tagged();
  });
}

/// Lets the operations that wait for this one go.
void SendTable::release(Send& send) {
  if (send.role == Send::Role::none) return;
  order::set_role(send, Send::Role::none);
  if (!send.channel->tx.outbox[Stage::queued].empty()) core_.channels.schedule(*send.channel, Task::write);
}

void SendTable::forget(Send& send) {
  release(send);
  order::stop_depending(send);
  send.channel != nullptr ? send.channel->tx.outbox.move(send, Stage::none) : whole_flushes_.remove(send);
  pool_.recycle(send);
}

Send* SendTable::find(const Channel& channel, std::uint64_t id) const {
  Send* send = pool_.find(id);
  return send != nullptr && send->channel == &channel ? send : nullptr;
}

Send* SendTable::find(void* context) const {
  const auto wanted = [&](const Send& send) { return send.reporting.context == context && !send.orphan; };
  Send* found = whole_flushes_.find(wanted);
  core_.channels.for_each([&](const Channel& channel) {
    if (found == nullptr) found = channel.tx.outbox.find(wanted);
  });
  return found;
}

void SendTable::redirect(Send& send, Channel& to) {
  const bool depends = send.dependent.send != nullptr;
  order::stop_depending(send);
  send.channel->tx.outbox.move(send, Stage::none);
  send.channel = &to;
  send.sequence = ++core_.posts;
  to.tx.outbox.move(send, Stage::queued);
  if (depends) order::depend(send, core_.completions);
}

bool SendTable::needs_ack(const Send& send) {
  return send.level == Level::delivered ||
         (send.level == Level::arrived && !send.channel->connection()->traits().arrives_on_commit);
}

void SendTable::await_ack(Send& send) {
  Channel& channel = *send.channel;
  send.number = channel.tx.acks_asked;
  channel.tx.outbox.move(send, Stage::unacked);
  if (send.level == Level::arrived) core_.channels.schedule(channel, Task::confirm);
}

void SendTable::mark(Send& flush) {
  // Only the peer can say whether a write that has arrived is refused.
  if (flush.level == Level::arrived && flush.channel->open(Send::Role::write) > 0)
    flush.level = Level::delivered;
  if (!needs_ack(flush)) return end(flush, Errc::ok);
  flush.channel->tx.outbox.move(flush, Stage::unmarked);
  core_.channels.schedule(*flush.channel, Task::write);
}

void SendTable::open_exchange(Send& send, Stage stage) {
  Channel& channel = *send.channel;
  // A collective's message may wait for the peer's program, and no flush or fence vouches for it.
  if (!send.reporting.internal) {
    send.number = channel.tx.exchanges_begun++;
    ++channel.tx.exchanges_open;
  }
  channel.tx.outbox.move(send, stage);
  if (send.operation == Operation::get &&
      (send.access.request.size > max_inject_size || send.access.batch != nullptr)) {
    order::set_role(send, Send::Role::long_get);
  } else if (send.operation == Operation::call) {
    order::set_role(send, Send::Role::long_call);
  } else if (stage == Stage::awaiting_cts && send.operation == Operation::send &&
             send.level != Level::matched && send.bytes.size() <= wire::max_small_rts) {
    order::set_role(send, Send::Role::small_rts);
    core_.channels.schedule(channel, Task::watch_rts);
  }
}

void SendTable::close_exchange(Send& send, std::optional<Errc> answer) {
  Channel& channel = *send.channel;
  const bool counted = !send.reporting.internal;
  const std::uint64_t number = send.number;
  if (counted) --channel.tx.exchanges_open;
  release(send);
  if (!channel.tx.outbox[Stage::queued].empty()) core_.channels.schedule(channel, Task::write);
  if (!answer && needs_ack(send)) {
    drop_guard(send);  // At exit it is left to arrive, though its buffer may be gone.
    channel.tx.outbox.move(send, Stage::streamed);
    if (send.level == Level::arrived) core_.channels.schedule(channel, Task::confirm);
  } else {
    end(send, answer.value_or(Errc::ok));
  }
  channel.tx.outbox[Stage::flushing].for_each([&](Send& flush) {
    if (counted && flush.number > number && --flush.remaining == 0) mark(flush);
  });
}

void SendTable::start_flush(Send& flush) {
  Channel& channel = *flush.channel;
  if (channel.tx.exchanges_open == 0) return mark(flush);
  flush.number = channel.tx.exchanges_begun;
  flush.remaining = channel.tx.exchanges_open;
  channel.tx.outbox.move(flush, Stage::flushing);
}

void SendTable::write_markers(Channel& channel) {
  // Not by post(): acks are counted, so the marker must keep its place among messages.
  if (channel.tx.outbox[Stage::unmarked].empty()) return;
  std::byte* room = channel.connection()->reserve(sizeof(wire::Marker), FrameClass::control);
  if (room == nullptr) return;
  store(room, wire::Marker{});
  channel.connection()->commit(sizeof(wire::Marker), FrameClass::control);
  ++channel.tx.acks_asked;
  channel.tx.outbox[Stage::unmarked].for_each([&](Send& send) { await_ack(send); });
}

bool SendTable::on_ack(Channel& channel, const wire::Ack& ack) {
  if (ack.count > channel.tx.acks_asked) return false;
  while (Send* send = channel.tx.outbox[Stage::unacked].front()) {
    if (send->number > ack.count) break;
    end(*send, Errc::ok);
  }
  return true;
}

Time SendTable::tick(Time now) {
  constexpr Duration interval = 2ms;
  if (now >= next_check_ && core_.channels.any(Task::confirm)) {
    next_check_ = now + interval;
    core_.channels.run(Task::confirm, [&](Channel& channel) {
      const bool waiting =
          !channel.tx.outbox[Stage::unacked].empty() || !channel.tx.outbox[Stage::streamed].empty();
      if (waiting && !confirm_arrivals(channel)) core_.channels.schedule(channel, Task::confirm);
    });
  }
  return core_.channels.any(Task::confirm) ? next_check_ : never;
}

bool SendTable::confirm_arrivals(Channel& channel) {
  if (channel.connection() == nullptr || !channel.connection()->payload_drained()) return false;
  for (const Stage stage : written_stages) {
    channel.tx.outbox[stage].for_each([&](Send& send) {
      if (send.level == Level::arrived) end(send, Errc::ok);
    });
  }
  return true;
}

/// The link has been given all their bytes.
void SendTable::close_lent(Channel& channel) {
  while (Send* send = channel.tx.outbox[Stage::lent].front()) close_exchange(*send);
}

void SendTable::fail(Channel& channel, Errc reason, bool all_delivered) {
  close_lent(channel);
  confirm_arrivals(channel);
  for (const Stage stage : written_stages) {
    channel.tx.outbox[stage].for_each([&](Send& send) { end(send, all_delivered ? Errc::ok : reason); });
  }
  for (const Stage stage : unwritten_stages)
    channel.tx.outbox[stage].for_each([&](Send& send) { end(send, reason); });
  channel.tx.exchanges_open = 0;
}

void SendTable::fail_calls(Channel& channel, Errc reason) {
  channel.tx.outbox[Stage::calling].for_each([&](Send& call) { end(call, reason); });
}

std::size_t SendTable::abandon_uncopied(Channel& channel) {
  std::size_t messages = 0;
  close_lent(channel);
  for (const Stage stage : unwritten_stages) {
    channel.tx.outbox[stage].for_each([&](Send& send) {
      if (send.eager_only || (send.operation == Operation::reply && send.copy.size() == send.bytes.size()))
        return;
      messages += send.operation == Operation::send ? 1 : 0;
      end(send, Errc::cancelled);
    });
  }
  // Only copied replies are left.
  channel.tx.exchanges_open = 0;
  for (const Stage stage : {Stage::awaiting_cts, Stage::streaming})
    channel.tx.outbox[stage].for_each([&](Send&) { ++channel.tx.exchanges_open; });
  return messages;
}

}  // namespace sennit::detail

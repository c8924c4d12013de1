#include "engine/receiver.hpp"

namespace sennit::detail {

[[gnu::noinline]] void Receiver::post(Receive& receive, Channel* source) {
  Queues& queues = queues_[receive.tagged];
  if (receive.many != nullptr) return post_many(receive, source);
  Unexpected* held = nullptr;
  try {
    held = queues.unexpected.find(receive.pattern);
  } catch (const std::bad_alloc&) {
    return deliveries_.end_unmatched(receive, Errc::no_resources);
  }
  if (held == nullptr) return queue(receive, source);
  set_aside(*held);
  hand_over(*held, receive);
}

[[gnu::noinline]] void Receiver::post_many(Receive& whole, Channel* source) {
  try {
    while (Unexpected* held = queues_[whole.tagged].unexpected.find(whole.pattern)) {
      if (!Deliveries::fits(whole, held->message.size)) return deliveries_.end_unmatched(whole, Errc::ok);
      Receive& part = deliveries_.carve(whole, held->message.size);
      const bool last = whole.many->retired;  // Then `whole` ends with its parts.
      set_aside(*held);
      hand_over(*held, part);
      if (last) return;
    }
  } catch (const std::bad_alloc&) {
    return deliveries_.end_unmatched(whole, Errc::no_resources);
  }
  queue(whole, source);
}

void Receiver::queue(Receive& receive, Channel* source) {
  if (source != nullptr && !source->in_touch()) [[unlikely]] {
    if (source->lost()) return deliveries_.end_unmatched(receive, source->fate);
    core_.channels.enlist(*source, Chore::expect);
  }
  queues_[receive.tagged].posted.push(receive);
}

void Receiver::redirect(Peer from, Channel& to) {
  for (Queues& queues : queues_) {
    queues.posted.items().for_each([&](Receive& receive) {
      if (receive.pattern.key.peer != from) return;
      queues.posted.remove(receive);
      receive.pattern.key.peer = to.peer;
      post(receive, &to);
    });
  }
}

[[gnu::noinline]] void Receiver::retract(Receive& receive, Errc reason) {
  queues_[receive.tagged].posted.remove(receive);
  deliveries_.end_unmatched(receive, reason);
}

void Receiver::set_aside(Unexpected& held) {
  queues_[held.message.tagged].unexpected.remove(held);
  Channel* channel = core_.channels.find(held.message.peer);
  if (channel == nullptr) return;  // It has gone.
  ++channel->unexpected_taken;
  holdings_.repay(*channel, held.eager ? held.message.size : 0);
}

[[gnu::noinline]] void Receiver::hand_over(Unexpected& held, Receive& receive) {
  held.claimed = false;
  held.transfer != nullptr ? transfers_.start(*held.transfer, receive) : holdings_.deliver(held, receive);
}

Receive* Receiver::match(const Message& message) {
  PostedQueue<Receive>& posted = queues_[message.tagged].posted;
  while (Receive* receive = posted.find(message.key())) {
    if (receive->many == nullptr) [[likely]] {
      posted.remove(*receive);
      return receive;
    }
    if (Deliveries::fits(*receive, message.size)) {
      Receive& part = deliveries_.carve(*receive, message.size);
      if (receive->many->retired) posted.remove(*receive);
      return &part;
    }
    retract(*receive, Errc::ok);
  }
  return nullptr;
}

[[gnu::noinline, gnu::flatten]] void Receiver::on_message(Channel& channel, const Arrival& arrival) {
  const auto& [message, payload, transfer] = arrival;
  Receive* receive = match(message);
  if (receive == nullptr) {
    return holdings_.hold(arrival,
                          [&](Unexpected& held) { queues_[held.message.tagged].unexpected.push(held); });
  }
  holdings_.repay(channel, payload.size());
  if (transfer != nullptr) return transfers_.start(*transfer, *receive);
  receive->buffer.fill(payload);
  deliveries_.end(*receive, message, Errc::ok);
}

void Receiver::on_withdrawn(Channel& channel, const wire::Withdrawn& withdrawn) {
  Unexpected* held = transfers_.on_withdrawn(channel, withdrawn);
  if (held == nullptr || held->claimed || held->is_call) return;
  set_aside(*held);
  holdings_.drop(*held);
}

Receiver::Interest Receiver::interest_in(Peer peer) const {
  if (has_posted([&](const Receive& each) { return each.pattern.admits(peer) && each.many == nullptr; })) {
    return Interest::waiting;
  }
  return has_posted([&](const Receive& each) { return each.pattern.admits(peer); }) ? Interest::standing
                                                                                    : Interest::none;
}

void Receiver::drop_unexpected() {
  for (Queues& queues : queues_) {
    queues.unexpected.items().for_each([&](Unexpected& held) {
      queues.unexpected.remove(held);
      holdings_.drop(held);
    });
  }
}

}  // namespace sennit::detail

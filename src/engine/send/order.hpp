#pragma once

// Program order, as the initiator keeps it. The target does a peer's frames in the order written, so an
// operation waits here only for one that the target does over a span of time, or that may fail unseen.

#include "engine/completion_queue.hpp"
#include "engine/peer/channel.hpp"

namespace sennit::detail::order {

struct Next {
  Operation operation;
  bool fence = false;
  bool unordered = false;
  /// It is done on mapped memory or by the NIC, and so passes all that the target's engine has yet to do.
  bool bypasses_target = false;
};

/// Bytes that land ahead of an earlier batch's notice do no harm, but they must not pass its signal.
inline bool is_more_than_a_notice(const Send& send) {
  return !send.access.moved() || (send.access.request.flags & wire::Request::signals) != 0;
}

/// The one place that decides whether an operation may start now. `ahead` is the operation before it in the
/// channel's queue, if there is one.
inline bool may_start(const Channel& channel, Next next, const Send* ahead) {
  const Outbox& outbox = channel.tx.outbox;
  if (next.bypasses_target) {
    return !next.fence && (ahead == nullptr || ahead->access.offloaded) && outbox[Stage::reading].empty() &&
           outbox[Stage::unacked].find(is_more_than_a_notice) == nullptr && channel.calls.open == 0;
  }
  if (ahead != nullptr) return false;
  // The target cannot refuse a message, so a fenced one waits to hear that no write was refused.
  if (next.fence &&
      (channel.tx.exchanges_open > 0 || (is_message(next.operation) && channel.open(Send::Role::write) > 0)))
    return false;
  // Gets cannot disturb each other, and the target queues calls itself.
  return next.unordered || ((next.operation == Operation::get || channel.open(Send::Role::long_get) == 0) &&
                            (next.operation == Operation::call || channel.open(Send::Role::long_call) == 0));
}

/// The same for one that would join the queue at the back.
inline bool may_start(const Channel& channel, Next next) {
  return may_start(channel, next, channel.tx.outbox[Stage::queued].back());
}

/// The same for a send that is in the queue, or is to join it at the back.
inline bool may_start(const Send& send, bool bypasses_target = false) {
  const Send* ahead =
      send.stage == Stage::queued ? send.previous : send.channel->tx.outbox[Stage::queued].back();
  return may_start(*send.channel, {send.operation, send.fence, send.unordered, bypasses_target}, ahead);
}

/// A shortcut for small messages, which is true only if may_start() is and the peer takes sends.
inline bool is_clear(const Channel& channel) {
  const bool clear = channel.connection() != nullptr && channel.tx.obstacles == 0 &&
                     channel.tx.outbox[Stage::queued].empty();
  assert(!clear || (channel.tx.refusal == Errc::ok && may_start(channel, {Operation::send})));
  return clear;
}

/// Also updates the channel's counts.
inline void set_role(Send& send, Send::Role role) {
  const auto count = [&](std::uint32_t change) {
    if (send.role == Send::Role::none) return;
    send.channel->tx.roles[static_cast<std::size_t>(send.role)] += change;
    if (send.role <= Send::Role::long_call) send.channel->tx.obstacles += change;
  };
  count(-1U);
  send.role = role;
  count(1);
}

/// Makes a send that has just been posted fail with any earlier operation whose failure the program has not
/// collected by now.
void depend(Send& send, const CompletionQueue& completions);

inline void stop_depending(Send& send) {
  if (std::exchange(send.dependent.send, nullptr) != nullptr)
    send.channel->tx.dependents.remove(send.dependent);
}

/// Fails the operations that depend on `failed`.
void on_failure(const Send& failed);

}  // namespace sennit::detail::order

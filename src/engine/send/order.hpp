// Program order, as the initiator keeps it. The target does a peer's frames in the order written, so an
// operation waits here only for one that the target does over a span of time, or that may fail unseen.
#pragma once

#include "engine/completion_queue.hpp"
#include "engine/peer/channel.hpp"

namespace sennit::detail::order {

/// Whether such an operation would overtake a long get or a long call. Gets cannot disturb each other, and
/// the target queues calls itself.
inline bool would_overtake(const Channel& channel, Operation operation) {
  return (operation != Operation::get && channel.open(Send::Role::long_get) > 0) ||
         (operation != Operation::call && channel.open(Send::Role::long_call) > 0);
}

/// Whether a send that is first in its queue has to stay there for an earlier operation.
inline bool must_wait(const Send& send) {
  const Channel& channel = *send.channel;
  // The target cannot refuse a message, so a fenced one waits to hear that no write was refused.
  if (send.fence &&
      (channel.exchanges_open > 0 || (send.is_message() && channel.open(Send::Role::write) > 0)))
    return true;
  return !send.unordered && would_overtake(channel, send.operation);
}

/// Has a send's channel count it in that role and in no other.
inline void set_role(Send& send, Send::Role role) {
  const auto count = [&](std::uint32_t change) {
    if (send.role == Send::Role::none) return;
    send.channel->roles[static_cast<std::size_t>(send.role)] += change;
    if (send.role <= Send::Role::long_call) send.channel->obstacles += change;
  };
  count(-1U);
  send.role = role;
  count(1);
}

/// Makes a send that has just been posted fail with any earlier operation whose failure the program has not
/// collected by now.
void vouch(Send& send, const CompletionQueue& completions);

inline void stop_vouching(Send& send) {
  if (std::exchange(send.voucher.send, nullptr) != nullptr) send.channel->vouchers.remove(send.voucher);
}

/// Passes a failure on to the operations that vouch for this one.
void on_failure(const Send& failed);

}  // namespace sennit::detail::order

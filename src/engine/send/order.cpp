#include "engine/send/order.hpp"

namespace sennit::detail::order {
namespace {

/// A call's failure is its answer, and that of a flush or a reply leaves nothing else undone.
bool is_vouched_for(Operation operation) {
  return operation == Operation::send || operation == Operation::put || operation == Operation::get ||
         operation == Operation::atomic || operation == Operation::fetch_atomic;
}

}  // namespace

void vouch(Send& send, const CompletionQueue& completions) {
  Channel& channel = *send.channel;
  // A program that cancels an operation knows of that without its completion.
  channel.has_failure = channel.has_failure && completions.holds([&](const Completion& done) {
    return done.peer == channel.peer && done.status != Errc::ok && done.status != Errc::cancelled &&
           is_vouched_for(done.operation);
  });
  send.after_failure = channel.has_failure;
  if (send.after_failure) return;
  send.voucher.send = &send;
  channel.vouchers.push_back(send.voucher);
}

void on_failure(const Send& failed) {
  if (!is_vouched_for(failed.operation)) return;
  Channel& channel = *failed.channel;
  channel.has_failure = true;
  while (const Send::Voucher* last = channel.vouchers.back()) {
    Send& later = *last->send;
    if (later.sequence <= failed.sequence) break;
    later.after_failure = true;
    stop_vouching(later);
  }
}

}  // namespace sennit::detail::order

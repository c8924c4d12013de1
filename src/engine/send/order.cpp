#include "engine/send/order.hpp"

namespace sennit::detail::order {
namespace {

/// A call's failure is its answer, and that of a flush or a reply leaves nothing else undone.
bool is_depended_on(Operation operation) {
  return operation == Operation::send || operation == Operation::put || operation == Operation::get ||
         operation == Operation::atomic || operation == Operation::fetch_atomic;
}

}  // namespace

void depend(Send& send, const CompletionQueue& completions) {
  Channel& channel = *send.channel;
  // A program that cancels an operation knows of that without its completion.
  channel.tx.has_failure = channel.tx.has_failure && completions.holds([&](const Completion& done) {
    return done.peer == channel.peer && done.status != Errc::ok && done.status != Errc::cancelled &&
           is_depended_on(done.operation);
  });
  send.after_failure = channel.tx.has_failure;
  if (send.after_failure) return;
  send.dependent.send = &send;
  channel.tx.dependents.push_back(send.dependent);
}

void on_failure(const Send& failed) {
  if (!is_depended_on(failed.operation) || failed.reporting.internal) return;
  Channel& channel = *failed.channel;
  channel.tx.has_failure = true;
  while (const Send::Dependent* last = channel.tx.dependents.back()) {
    Send& later = *last->send;
    if (later.sequence <= failed.sequence) break;
    later.after_failure = true;
    stop_depending(later);
  }
}

}  // namespace sennit::detail::order

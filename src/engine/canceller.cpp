#include "engine/canceller.hpp"

namespace sennit::detail {

/// Many cancels in a row would each scan every operation. So from the second on, a sorted list of contexts
/// shows whether the scan may stop at the first match.
bool Canceller::is_unique(void* context) try {
  if (std::exchange(posts_seen_, core_.posts) != core_.posts) {
    contexts_ = {};
    return false;
  }
  if (contexts_.empty()) {
    sends_.for_each([&](const Send& send) { contexts_.push_back(send.reporting.context); });
    const auto list = [&](const Receive& receive) {
      contexts_.push_back(receive.reporting.context);
      return false;
    };
    (void)receiver_.find_posted(list);
    (void)rendezvous_.find_moving(list);
    std::ranges::sort(contexts_);
  }
  return std::ranges::upper_bound(contexts_, context) - std::ranges::lower_bound(contexts_, context) <= 1;
} catch (const std::bad_alloc&) {
  contexts_.clear();
  return false;
}

bool Canceller::cancel(void* context, CancelOptions options) {
  return end_all(context, options, options.only_one || is_unique(context));
}

bool Canceller::end_all(void* context, CancelOptions options, bool only_one) {
  const auto named = [&](const Receive& each) { return each.reporting.context == context; };
  bool found = false;
  const auto end_posted = [&](Receive& receive) {
    if (!named(receive)) return;
    options.even_if_matched ? end(receive, Errc::cancelled) : receiver_.retract(receive, Errc::cancelled);
    found = true;
  };
  const auto end_send = [&](Send& send) {
    // Injects have no context, and are nobody's to cancel.
    if (context == nullptr || send.reporting.context != context || send.orphan) return;
    end(send, Errc::cancelled);
    found = true;
  };
  if (!only_one) {
    sends_.for_each(end_send);
    for (const Space space : all_spaces) receiver_.posted(space).for_each(end_posted);
  } else if (Receive* receive = receiver_.find_posted(named)) {
    end_posted(*receive);
  } else if (Send* send = context != nullptr ? sends_.find(context) : nullptr) {
    end_send(*send);
  }
  const auto is_moving = [&](const Receive& each) {
    return named(each) && !each.discard && (options.even_if_matched || each.operation == Operation::call);
  };
  while (const Transfer* transfer = found && only_one ? nullptr : rendezvous_.find_moving(is_moving)) {
    Receive& receive = *transfer->receive;
    end(receive.whole != nullptr ? *receive.whole : receive, Errc::cancelled);
    found = true;
  }
  return found;
}

void Canceller::cancel_batches(Key local) {
  sends_.for_each([&](Send& send) {
    if (send.access.batch != nullptr && send.access.batch->local == local) end(send, Errc::cancelled);
  });
}

Time Canceller::tick(Time now) {
  Deadlines& deadlines = core_.deadlines;
  while (deadlines.next() <= now) {
    const Deadlines::Entry due = deadlines.pop();
    if (Send* send = due.is_send ? sends_.find(due.id) : nullptr)
      end(*send, !send->orphan && send->unreadable() ? Errc::no_resources : Errc::timed_out);
    if (Receive* receive = due.is_send ? nullptr : receives_.find(due.id)) end(*receive, Errc::timed_out);
  }
  if (deadlines.size() > 2 * (sends_.size() + receives_.size()) + 16) {
    deadlines.drop_if([&](const Deadlines::Entry& each) {
      return each.is_send ? sends_.find(each.id) == nullptr : receives_.find(each.id) == nullptr;
    });
  }
  return deadlines.next();
}

void Canceller::end(Send& send, Errc why) {
  if (send.orphan) return;
  switch (send.stage) {
    case Stage::queued:
      core_.channels.schedule(*send.channel, Task::write);
      if (send.operation == Operation::reply) {  // Its caller must still be answered.
        send.bytes = {};
        send.marks = wire::marks(wire::Header::answer, static_cast<std::uint16_t>(Errc::abandoned));
      }
      if (send.access.started || send.access.offloaded || send.operation == Operation::reply)
        return sends_.disown(send, why);
      if (send.operation == Operation::call) --send.channel->calls.open;
      return sends_.end(send, why);
    case Stage::awaiting_cts:
    case Stage::streaming:
      core_.channels.post(*send.channel, wire::RtsCancel{.send = SendTable::id_of(send)});
      [[fallthrough]];
    case Stage::lent: return sends_.close_exchange(send, why);
    // These keep their place, as acks and replies come in order, and a flush of all peers has parts.
    case Stage::reading:
    case Stage::unacked:
    case Stage::none: return sends_.disown(send, why);
    default: return sends_.end(send, why);
  }
}

void Canceller::end(Receive& receive, Errc why) {
  if (receive.transfer != nullptr) return rendezvous_.abandon(*receive.transfer, why);
  // A multi-receive buffer goes with its last part.
  std::size_t parts = receive.many != nullptr ? receive.many->unfinished : 0;
  if (receive.many == nullptr || !receive.many->retired) receiver_.retract(receive, why);
  for (; parts > 0; --parts)
    rendezvous_.abandon(*rendezvous_.find_moving([&](const Receive& each) { return each.whole == &receive; }),
                        why);
}

}  // namespace sennit::detail

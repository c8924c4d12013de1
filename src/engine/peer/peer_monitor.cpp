#include "engine/peer/peer_monitor.hpp"

namespace sennit::detail {
namespace {

// How long a peer's silent stream gets to deliver its last frames once another has ended.
constexpr Duration last_words_grace = 1s;
// The same for a connection that cannot be accepted yet, perhaps for want of descriptors.
constexpr Duration backlog_grace = 10s;
// A peer that a receive names is dialled after this, so that its death is noticed. Most connect sooner.
constexpr Duration dial_patience = 20ms;

}  // namespace

Status PeerMonitor::watch(Channel& channel, void* context) {
  core_.completions.make_room();
  std::list<Watch> watch{{&channel, context}};
  if (!channel.contacted()) {
    if (Status connected = core_.channels.connect(channel); !connected) return connected;
  }
  core_.completions.reserve();
  if (channel.gone()) {
    end_watch(watch.front(), channel.fate());
  } else {
    watches_.splice(watches_.end(), watch);
  }
  return {};
}

bool PeerMonitor::cancel_watch(void* context) {
  const auto found = std::ranges::find(watches_, context, &Watch::context);
  if (found == watches_.end()) return false;
  end_watch(*found, Errc::cancelled);
  watches_.erase(found);
  return true;
}

void PeerMonitor::redirect(const Channel& from, Channel& to) {
  for (Watch& watch : watches_) {
    if (watch.channel == &from) watch.channel = &to;
  }
}

void PeerMonitor::end_watch(const Watch& watch, Errc status) {
  core_.completions.complete({watch.context}, status, [&](Completion& done) {
    done.operation = Operation::watch;
    done.peer = watch.channel->peer;
  });
}

void PeerMonitor::on_closing(Channel& channel, std::uint64_t messages_received) {
  refuse_sends(channel, Errc::peer_closed, messages_received == channel.tx.messages);
}

void PeerMonitor::on_goodbye(Channel& channel, std::uint64_t messages_received) {
  on_closing(channel, messages_received);
  channel.monitor.keeps_receives = core_.limits.keep_receives;
  core_.channels.drop(channel, Errc::peer_closed);
}

void PeerMonitor::refuse_sends(Channel& channel, Errc reason, bool all_received) {
  if (channel.tx.refusal != Errc::ok) return;
  channel.refuse(reason);
  const bool written_arrived =
      all_received || channel.connection() == nullptr || channel.connection()->payload_drained();
  if (channel.tx.outbox.holds_payload() || !written_arrived) channel.monitor.unconfirmed = reason;
  if (channel.monitor.unconfirmed == reason) {
    core_.missed[static_cast<std::size_t>(Level::reusable)] = reason;
  } else if (!all_received && channel.tx.messages > 0) {
    core_.missed[static_cast<std::size_t>(Level::delivered)] = reason;
  }
  sends_.fail(channel, reason, all_received);
  core_.relieved = true;
}

Time PeerMonitor::tick(Time now) {
  Time next = never;
  core_.channels.run(Task::expect, [&](Channel& channel) { next = std::min(next, expect(channel, now)); });
  if (core_.channels.any(Task::depart)) {
    // A peer can connect, send, say goodbye and exit before its connection has been accepted.
    for (const auto& link : core_.links) link->accept_pending();
    core_.channels.run(Task::depart, [&](Channel& channel) { next = std::min(next, judge(channel, now)); });
  }
  core_.channels.run(Task::release, [&](Channel& channel) { release(channel); });
  return next;
}

void PeerMonitor::release(Channel& channel) {
  if (!channel.calls.inbox.empty() || !channel.spool.entries.empty()) {
    for (const Task task : {Task::dispatch, Task::release}) core_.channels.schedule(channel, task);
    return;
  }
  if (channel.monitor.unconfirmed != Errc::ok)
    report_.unconfirmed.push_back({channel.peer, channel.monitor.unconfirmed});
  channel.monitor.unconfirmed = Errc::ok;
  core_.channels.release(channel);
}

Time PeerMonitor::expect(Channel& channel, Time now) {
  if (channel.contacted() || channel.leaving()) return never;
  channel.monitor.expected_since = std::min(channel.monitor.expected_since, now);
  if (const Time due = channel.monitor.expected_since + dial_patience; now < due) {
    core_.channels.schedule(channel, Task::expect);
    return due;
  }
  channel.monitor.expected_since = never;
  if (std::exchange(channel.monitor.probed, false) || receiver_.has_posted([&](const Receive& receive) {
        return receive.pattern.key.peer == channel.peer;
      })) {
    const Status connected = core_.channels.connect(channel);
    if (connected == Errc::peer_unreachable)
      core_.channels.expel(channel, connected.code(), connected.message());
  }
  return never;
}

Time PeerMonitor::judge(Channel& channel, Time now) {
  if (channel.gone()) return never;
  const std::uint64_t activity = channel.rx.messages + channel.rx.slices;
  if (std::exchange(channel.monitor.activity_seen, activity) != activity ||
      channel.monitor.last_active == never)
    channel.monitor.last_active = now;
  const auto may_bring_more = [&](const auto& link) {
    return (now < channel.monitor.last_active + last_words_grace && link->receiving_from(channel.peer)) ||
           (now < channel.monitor.last_active + backlog_grace && link->backlogged());
  };
  if (!channel.dropped() &&
      (!channel.spool.entries.empty() || std::ranges::any_of(core_.links, may_bring_more))) {
    core_.channels.schedule(channel, Task::depart);
    return now + 1ms;
  }
  // A close that runs out of time ends its streams without a goodbye.
  declare_gone(channel, channel.overdraft.peer_closing && channel.reason() == Errc::peer_died
                            ? Errc::peer_closed
                            : channel.reason());
  core_.log.say(channel.fate() != Errc::peer_closed && channel.close.told == Channel::Farewell::none
                    ? LogLevel::info
                    : LogLevel::debug,
                "{} has gone: {}", core_.channels.name(channel.peer), describe(channel.fate()));
  return never;
}

void PeerMonitor::declare_gone(Channel& channel, Errc fate) {
  if (channel.gone()) return;
  if (!channel.dropped()) channel.drop(fate);
  refuse_sends(channel, fate, false);  // This still asks the connection what has arrived.
  target_.drop(channel);               // And this has it let go of the regions.
  try {
    if (channel.connection() != nullptr) channel.entry.rails = channel.connection()->rails();
  } catch (const std::bad_alloc&) {
    // A snapshot shows none.
  }
  channel.mark_gone(fate);
  sends_.fail_calls(channel, fate);
  rendezvous_.fail(channel, fate);
  receiver_.fail_posted(fate, [&](const Receive& receive) {
    return receive.pattern.key.peer == channel.peer && channel.fails(receive);
  });
  watches_.remove_if([&](const Watch& watch) {
    if (watch.channel == &channel) end_watch(watch, fate);
    return watch.channel == &channel;
  });
  core_.channels.tell(channel, Operation::peer_left, fate);
  core_.channels.schedule(channel, Task::release);
  channel.rma.windows.clear();
  channel.rma.remote_keys.clear();
  channel.rma.gpu_imports.clear();
  channel.entry.control.clear();

  for (const auto& link : core_.links) link->disconnect(channel.peer, fate);
}

}  // namespace sennit::detail

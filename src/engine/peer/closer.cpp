#include "engine/peer/closer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace sennit::detail {
namespace {

using Farewell = Channel::Farewell;

// A peer that misses the goodbye takes the close for a death but loses no message, so the wait is short.
constexpr Duration goodbye_grace = 1s;
constexpr Duration get_grace = 5s;

bool payload_pending(const Channel& channel) {
  return channel.tx.refusal == Errc::ok &&
         (channel.tx.outbox.holds_payload() ||
          (channel.connection() != nullptr && !channel.connection()->payload_drained()));
}

}  // namespace

void Closer::begin(bool buffers_valid, bool aborting) {
  core_.closing = true;
  core_.channels.for_each([&](Channel& channel) {
    rendezvous_.fail(channel, Errc::cancelled);
    // A peer takes in what a closing one sends.
    if (std::exchange(channel.tx.paused, false)) core_.channels.schedule(channel, Task::write);
    if (buffers_valid) return;
    if (const std::size_t dropped = sends_.abandon_uncopied(channel); dropped > 0 && !aborting) {
      core_.log.warn(
          "exit drops {} sends to peer {} that have not ended, as their buffers may be gone; close the "
          "endpoint first",
          dropped, static_cast<std::uint32_t>(channel.peer));
    }
    core_.channels.schedule(channel, Task::write);
  });
  receiver_.fail_posted(Errc::cancelled, [](const Receive&) { return true; });
  receiver_.drop_unexpected();
}

bool Closer::advance(Time now) {
  bool done = true;
  core_.channels.for_each([&](Channel& channel) { done = advance(channel, now) && done; });
  return done;
}

bool Closer::advance(Channel& channel, Time now) {
  if (channel.gone()) return true;
  if (channel.leaving()) return false;
  if (!channel.contacted() && !channel.tx.outbox.holds_payload()) return true;

  // Close does not wait for gets, so a long one is cancelled after get_grace to let the sends behind it go,
  // unless some would fail with it.
  channel.close.gets_deadline = std::min(channel.close.gets_deadline, now + get_grace);
  if (now >= channel.close.gets_deadline && channel.tx.dependents.empty() &&
      channel.open(Send::Role::long_get) > 0) {
    channel.tx.outbox[Stage::reading].for_each([&](Send& get) {
      if (get.role == Send::Role::long_get) sends_.disown(get, Errc::cancelled);
    });
  }
  const Farewell due = channel.tx.outbox.holds_payload() ? Farewell::closing : Farewell::goodbye;
  if (channel.close.told < due) {
    core_.channels.acknowledge(channel);
    if (due == Farewell::closing) {
      core_.channels.post(channel, wire::Closing{.messages_received = channel.rx.messages});
    } else {
      core_.channels.post(channel, wire::Goodbye{.messages_received = channel.rx.messages});
    }
    channel.close.told = due;
  }
  if (channel.connection() == nullptr) return false;
  if (payload_pending(channel)) return false;
  channel.close.goodbye_deadline = std::min(channel.close.goodbye_deadline, now + goodbye_grace);
  return (channel.entry.control.empty() && channel.connection()->drained()) ||
         now >= channel.close.goodbye_deadline;
}

void Closer::log_what_remains(Duration waited) {
  core_.channels.for_each([&](Channel& channel) {
    if (!payload_pending(channel)) return;
    core_.log.warn(
        "close has waited {} s for {} to {} ({} sends outstanding); SENNIT_CLOSE_TIMEOUT limits this",
        std::chrono::duration_cast<std::chrono::seconds>(waited).count(), core_.channels.name(channel.peer),
        channel.state() == Channel::State::looking_up    ? "answer at its port"
        : channel.tx.outbox[Stage::awaiting_cts].empty() ? "read what was sent to it"
                                                         : "post receives for what was sent to it",
        channel.tx.outbox.size());
  });
}

std::optional<CloseReport> Closer::finish() noexcept {
  std::optional<CloseReport> report = monitor_.take_report();
  core_.channels.for_each([&](Channel& channel) {
    const Errc earlier = channel.monitor.unconfirmed;
    const bool late = payload_pending(channel);
    monitor_.declare_gone(channel, late ? Errc::timed_out : Errc::cancelled);
    try {
      if (report && (late || earlier != Errc::ok))
        report->unconfirmed.push_back({channel.peer, late ? Errc::timed_out : earlier});
    } catch (const std::bad_alloc&) {
      report.reset();
    }
  });
  try {
    if (report) log_unconfirmed(*report);
    log_traffic();
  } catch (const std::bad_alloc&) {
    return report;  // Only the log is lost.
  }
  return report;
}

void Closer::abort() noexcept {
  core_.channels.for_each([&](Channel& channel) { monitor_.declare_gone(channel, Errc::cancelled); });
}

void Closer::log_unconfirmed(const CloseReport& report) {
  for (const auto& [peer, reason] : report.unconfirmed) {
    core_.log.say(reason == Errc::peer_closed ? LogLevel::info : LogLevel::warn,
                  "close could not confirm that {} has all its messages: {}", core_.channels.name(peer),
                  describe(reason));
  }
}

void Closer::log_traffic() {
  std::uint64_t total = 0;
  std::vector<std::string> parts;
  for (const auto& [link, sent] : core_.channels.messages_sent()) {
    parts.push_back(fmt::format("{} {}", link, sent));
    total += sent;
  }
  core_.log.info("closed after sending {} messages: {}", total, fmt::join(parts, ", "));
}

}  // namespace sennit::detail

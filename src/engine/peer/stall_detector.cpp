#include "engine/peer/stall_detector.hpp"

#include <fmt/ranges.h>

#include "engine/peer/snapshot.hpp"

namespace sennit::detail {

StallDetector::Tally StallDetector::tally() const {
  Tally tally{
      .waiting =
          sends_.size() > 0 || receiver_.has_posted([](const Receive& each) { return each.many == nullptr; }),
      .standing = receives_.size() > 0 || handlers_.any() || !regions_.empty() || monitor_.watching()};
  core_.channels.for_each([&](const Channel& channel) {
    tally.waiting |= channel.tx.refusal == Errc::ok && channel.tx.credit.starved();
    tally.consumed += channel.rx.messages;
    tally.traffic +=
        channel.rx.messages + channel.rx.slices + channel.tx.messages + channel.rx.unexpected_taken;
    if (const Send* streaming = channel.tx.outbox[Stage::streaming].front())
      tally.traffic += streaming->offset;
    if (const Send* queued = channel.tx.outbox[Stage::queued].front()) tally.traffic += queued->offset;
  });
  tally.consumed -= unexpected_.size();
  tally.traffic += sends_.ended();
  return tally;
}

std::string StallDetector::describe() const {
  constexpr std::size_t most = 4;
  const auto name = [&](Peer peer) { return peer == any_peer ? "any peer" : core_.channels.name(peer); };
  const Snapshot snapshot = take_snapshot(core_.channels, receiver_);
  std::vector<std::string> parts;
  for (const auto& [backlog, way] :
       {std::pair(&snapshot.sends, "to"), std::pair(&snapshot.receives, "from")}) {
    for (const Pending& each : std::span(backlog->listed).first(std::min(backlog->listed.size(), most))) {
      parts.push_back(fmt::format("{} {} {}{}{} waits for {}", name_of(each.operation), way, name(each.peer),
                                  each.tag.tagged() ? fmt::format(" with tag {:#x}", each.tag.value()) : "",
                                  each.count > 1 ? fmt::format(" ({} times)", each.count) : "",
                                  each.waits_for));
    }
    if (backlog->listed.size() > most) parts.push_back(fmt::format("and so on, {} in all", backlog->total));
  }
  core_.channels.for_each([&](const Channel& channel) {
    if (channel.tx.refusal == Errc::ok && channel.tx.credit.starved() &&
        channel.tx.outbox[Stage::queued].empty() && parts.size() < 3 * most)
      parts.push_back(fmt::format("sends to {} wait for it to receive earlier ones", name(channel.peer)));
  });
  if (probing())
    parts.push_back(fmt::format("a probe waits for a message from {}", name(last_probe_.key.peer)));
  return parts.empty() ? "nothing is posted" : fmt::to_string(fmt::join(parts, "; "));
}

/// A server that waits only for its next client is idle.
bool StallDetector::is_stalled() const {
  if (!core_.limits.listening) return probing() || tally().waiting;
  return sends_.size() > 0 || (probing() && last_probe_.key.peer != any_peer) ||
         receiver_.has_posted(
             [](const Receive& each) { return each.many == nullptr && each.pattern.key.peer != any_peer; });
}

Time StallDetector::tick(Time now) {
  if (patience_ == forever || patience_ <= Duration::zero()) return never;
  if (now < next_look_) return next_look_;
  const Duration interval = std::max<Duration>(core_.limits.stall_warning / 8, 1ms);
  // A program that has made no calls for long was computing, not waiting.
  const bool was_away = now - next_look_ > patience_ / 2;
  next_look_ = now + interval;

  const std::uint64_t traffic = tally().traffic;
  if (std::exchange(traffic_seen_, traffic) != traffic || was_away || !is_stalled()) {
    stalled_since_ = never;
    // Doubles the patience, for jobs whose pauses are long by nature.
    if (std::exchange(reported_, false)) patience_ = after(Time() + patience_, patience_) - Time();
  } else if (stalled_since_ = std::min(stalled_since_, now);
             !reported_ && now - stalled_since_ >= patience_ - interval) {
    core_.log.warn("no progress for {:.3g} s: {}. `sennit inspect` with this process's id shows more",
                   std::chrono::duration<double>(patience_).count(), describe());
    reported_ = true;
  }
  probes_missed_seen_ = probes_missed_;
  return next_look_;
}

}  // namespace sennit::detail

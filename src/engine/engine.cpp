// Progress, timers, sleep and close.

#include "engine/engine.hpp"

namespace sennit::detail {

Engine::Engine(const Limits& limits, Log& log, Random& random, const Clock& clock,
               std::vector<std::unique_ptr<Link>> links)
    : core_(limits, log, clock, std::move(links)),
      regions_(random),
      rendezvous_sender_(core_, sends_, target_, zero_copy_, random.draw<std::uint64_t>()),
      handlers_(core_, sender_, unexpected_, rendezvous_receiver_, random.draw<std::uint64_t>()) {
  for (const auto& link : core_.links) {
    if (!link->absent()) polled_.push_back(link.get());
  }
}

bool Engine::progress() {
  bool worked = false;
  if (spool_.engaged() || core_.channels.any(Task::dispatch)) [[unlikely]] {
    worked = catch_up();
  } else {
    for (Link* link : polled_) worked |= !link->dormant() && link->poll();
  }
  if (core_.completions.any_due() || !polled_work_.empty()) [[unlikely]]
    worked |= advance_layer();
  if (core_.channels.any(Task::write)) {
    write();
    worked = true;
  }
  return worked;
}

/// Runs waiting calls and replays the spool before it reads the links.
[[gnu::noinline]] bool Engine::catch_up() {
  bool worked = core_.channels.any(Task::dispatch);
  dispatch();
  if (std::exchange(stood_in_, false))
    core_.channels.for_each([&](Channel& channel) { core_.channels.schedule(channel, Task::write); });
  if (spool_.engaged()) worked |= spool_.replay();
  return poll_unless_full() || worked;
}

bool Engine::poll_unless_full() {
  bool worked = false;
  for (const auto& link : core_.links) worked |= !link->dormant() && !spool_.full() && link->poll();
  return worked;
}

Engine::Round Engine::stand_in(Time now) {
  const auto come_back = [](Core* core) { core->away = false; };
  const std::unique_ptr<Core, decltype(come_back)> away(&core_, come_back);
  core_.away = stood_in_ = true;
  spool_.engage();

  look_closely();
  Round round{.worked = poll_unless_full(), .next = overdraft_.tick(now)};
  round.next = std::min(round.next, core_.channels.tick(now));
  write();
  round.next = std::min(round.next, tick_links(now));
  round.worked |= core_.channels.any(Task::write);
  round.full = spool_.full();
  return round;
}

[[gnu::noinline]] void Engine::write() {
  core_.channels.run(Task::write, [&](Channel& channel) {
    if (channel.dropped() || channel.connecting()) return;
    core_.channels.write_control(channel);
    target_.advance(channel);
    if (core_.away) return;  // The rest could touch the program's buffers.
    sender_.advance(channel);
    rendezvous_receiver_.advance(channel);
  });
  if (!core_.away) core_.completions.resume_due();
  core_.relieved |= !core_.away;
  for (const auto& link : core_.links) {
    if (!link->dormant()) link->flush();
  }
}

Time Engine::tick(Time now) {
  target_.tick();
  Time next = std::min({core_.channels.tick(now), canceller_.tick(now), sends_.tick(now), sender_.tick(now),
                        overdraft_.tick(now), rendezvous_receiver_.tick(now), monitor_.tick(now),
                        spool_.tick(now), closed_ ? never : stalls_.tick(now)});
  if (now >= layer_due_) layer_due_ = layer_->tick(now);
  next = std::min(next, layer_due_);
  polled_work_.for_each([&](Polled& work) { next = std::min(next, work.tick(now)); });
  // The links come last, since the parts above may have started a connection that has timers of its own.
  next = std::min(next, tick_links(now));
  return core_.channels.any(Task::depart) ? std::min(next, now + 1ms) : next;
}

Time Engine::tick_links(Time now) {
  Time next = never;
  for (const auto& link : core_.links) {
    if (!link->dormant()) next = std::min(next, link->tick(now));
  }
  return next;
}

bool Engine::arm() {
  return !core_.channels.any(Task::write) && !core_.channels.any(Task::dispatch) &&
         !core_.completions.any_due() && !stood_in_ && !spool_.can_replay() && arm_links();
}

bool Engine::arm_links() {
  return std::ranges::all_of(core_.links, [](const auto& link) { return link->dormant() || link->arm(); });
}

void Engine::disarm() {
  for (const auto& link : core_.links) link->disarm();
}

void Engine::look_closely() {
  for (const auto& link : core_.links) link->look_closely();
}

Urgency Engine::urgency() const {
  Urgency most = Urgency::rarely;
  for (const auto& link : core_.links) most = std::max(most, link->urgency());
  return most;
}

bool Engine::take_relief() {
  if (!refused_busy_ || !core_.relieved) return false;
  refused_busy_ = relief_told_ = false;
  return true;
}

bool Engine::take_news() {
  const bool relief = refused_busy_ && core_.relieved && !std::exchange(relief_told_, true);
  return core_.completions.take_news() || relief;
}

void Engine::stop_taking(bool buffers_valid, bool aborting) {
  closed_ = true;
  if (!buffers_valid) {
    core_.completions.stop_counting();
    core_.channels.for_each([](Channel& channel) {
      if (channel.connection() != nullptr) channel.connection()->abandon(channel.connection()->loan());
    });
  }
  if (layer_ != nullptr) layer_->close();
  regions_.close();
  core_.channels.for_each([&](Channel& channel) { target_.drop(channel); });
  closer_.begin(buffers_valid, aborting);
  handlers_.close();
  spool_.release_calls();
}

Closer& Engine::begin_close(bool buffers_valid) {
  stop_taking(buffers_valid, false);
  // Those who have connected are owed a goodbye.
  for (const auto& link : core_.links) link->accept_pending();
  return closer_;
}

std::optional<CloseReport> Engine::finish_close() noexcept {
  std::optional<CloseReport> report = closer_.finish();
  polled_.clear();
  core_.links.clear();
  return report;
}

void Engine::abort(bool buffers_valid) noexcept {
  stop_taking(buffers_valid, true);
  closer_.abort();
  polled_.clear();
  core_.links.clear();
}

bool Engine::has_unsent() const {
  bool any = false;
  core_.channels.for_each([&](const Channel& channel) {
    if (channel.tx.refusal != Errc::ok) return;
    any = any || (channel.connection() != nullptr && !channel.connection()->payload_drained()) ||
          channel.tx.outbox[Stage::queued].find([](const Send& send) { return send.eager_only; }) != nullptr;
  });
  return any;
}

}  // namespace sennit::detail

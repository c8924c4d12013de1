// The engine's life: making progress, keeping time, sleeping and closing.

#include "engine/engine.hpp"

namespace sennit::detail {

Engine::Engine(const Limits& limits, Log& log, Random& random, const Clock& clock,
               std::vector<std::unique_ptr<Link>> links)
    : core_(limits, log, clock, std::move(links)),
      offers_(core_, ledger_, random.draw<std::uint64_t>()),
      regions_(random.draw<std::uint64_t>()),
      handlers_(core_, sender_, holdings_, transfers_, random.draw<std::uint64_t>()) {
  for (const auto& link : core_.links) link->attach(*this);
}

bool Engine::progress() {
  bool worked = false;
  for (const auto& link : core_.links) {
    if (!link->dormant()) worked |= link->poll();
  }
  if (core_.channels.any(Chore::dispatch)) [[unlikely]] {
    handlers_.dispatch();
    worked = true;
  }
  if (core_.channels.any(Chore::write)) {
    write();
    worked = true;
  }
  return worked;
}

[[gnu::noinline]] void Engine::write() {
  core_.channels.attend(Chore::write, [&](Channel& channel) {
    if (channel.deaf || channel.looking_up) return;
    core_.channels.write_control(channel);
    responder_.advance(channel);
    sender_.advance(channel);
    transfers_.advance(channel);
  });
  core_.relieved = true;
  for (const auto& link : core_.links) {
    if (!link->dormant()) link->flush();
  }
}

Time Engine::tick(Time now) {
  responder_.tick();
  Time next = std::min({canceller_.tick(now), ledger_.tick(now), overdraft_.tick(now), transfers_.tick(now),
                        departures_.tick(now)});
  // The links come last, since the parts above may have started a connection that has timers of its own.
  for (const auto& link : core_.links) {
    if (!link->dormant()) next = std::min(next, link->tick(now));
  }
  return core_.channels.any(Chore::depart) ? std::min(next, now + 1ms) : next;
}

bool Engine::arm() {
  return !core_.channels.any(Chore::write) && !core_.channels.any(Chore::dispatch) &&
         std::ranges::all_of(core_.links, [](const auto& link) { return link->dormant() || link->arm(); });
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

Closer& Engine::begin_close(bool buffers_valid) {
  closed_ = true;
  regions_.close();
  core_.channels.for_each([&](Channel& channel) { responder_.drop(channel); });
  closer_.begin(buffers_valid);
  handlers_.close();
  // Those who have connected are owed a goodbye.
  for (const auto& link : core_.links) link->accept_pending();
  return closer_;
}

CloseReport Engine::finish_close() {
  CloseReport report = closer_.finish();
  core_.links.clear();
  return report;
}

}  // namespace sennit::detail

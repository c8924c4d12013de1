#include "engine/overdraft.hpp"

namespace sennit::detail {
namespace {

constexpr Duration review_interval = 1ms;
// A receiver that has consumed something this recently is slow, not stuck, and must not be buried.
constexpr Duration consumer_patience = 10ms;
// MPI keeps multi-receive buffers posted at all times, so they earn an overdraft only slowly.
constexpr Duration standing_interval = 100ms;

}  // namespace

void Overdraft::on_starved(Channel& channel, const wire::Starved& starved) {
  channel.intake.note(starved);
  core_.channels.enlist(channel, Chore::overdraft);
}

Errc Overdraft::on_probe_miss(Channel* source) {
  ++(source != nullptr ? source->probes_missed : wildcard_probes_missed_);
  if (flooder_ == any_peer || (source != nullptr && source->peer != flooder_)) return Errc::not_found;
  const Channel* flooder = core_.channels.find(std::exchange(flooder_, any_peer));
  const bool stuck = flooder != nullptr && flooder->intake.needs() != 0 &&
                     flooder->unexpected_taken == flooder->unexpected_taken_seen;
  return stuck ? Errc::flooded : Errc::not_found;
}

Time Overdraft::tick(Time now) {
  Time next = never;
  core_.channels.attend(Chore::overdraft, [&](Channel& channel) {
    if (channel.intake.needs() == 0 || channel.deaf || channel.told != Channel::Farewell::none) return;
    core_.channels.enlist(channel, Chore::overdraft);
    next = std::min(next, now < channel.next_review ? channel.next_review : review(channel, now));
  });
  return next;
}

Time Overdraft::review(Channel& channel, Time now) {
  const Time flooded_since = std::exchange(channel.flooded_since, never);
  if (channel.intake.owes(channel.intake.needs())) {
    core_.channels.post(channel, channel.intake.grant());
    return never;
  }
  channel.next_review = now + review_interval;
  if (std::exchange(channel.unexpected_taken_seen, channel.unexpected_taken) != channel.unexpected_taken) {
    return channel.next_review = now + consumer_patience;
  }
  const Receiver::Interest interest = interest_in(channel);
  if (interest == Receiver::Interest::none) {
    // A program that probes does so only now and then.
    if (now < after(channel.last_wanted, core_.limits.flood_timeout)) channel.flooded_since = flooded_since;
    return never;
  }
  if (interest == Receiver::Interest::standing && now < channel.next_overdraft) return channel.next_overdraft;
  if (extend(channel)) {
    channel.next_overdraft = now + standing_interval;
    return never;
  }
  channel.last_wanted = now;
  channel.flooded_since = std::min(flooded_since, now);
  return endure_flood(channel, now);
}

Receiver::Interest Overdraft::interest_in(Channel& channel) {
  const std::uint64_t misses = channel.probes_missed + wildcard_probes_missed_;
  if (std::exchange(channel.probes_missed_seen, misses) != misses) return Receiver::Interest::waiting;
  if (!channel.outbox[Stage::calling].empty()) return Receiver::Interest::waiting;
  return std::max(receiver_.interest_in(channel.peer),
                  handlers_.any() ? Receiver::Interest::standing : Receiver::Interest::none);
}

bool Overdraft::extend(Channel& channel) {
  const Limits& limits = core_.limits;
  const auto room = [&] {
    return limits.unexpected_bytes -
           std::min(limits.unexpected_bytes, holdings_.bytes() + channel.notices_unpaid * sizeof(Completion));
  };
  if (room() == 0) return false;

  const std::uint32_t needs = channel.intake.needs();
  if (needs == wire::Starved::for_slots && !channel.parked.empty()) {
    // Each payload that is taken in frees one of the sender's slots.
    std::int64_t budget = 4 * limits.credit_bytes;
    bool took = false;
    for (Transfer* transfer = channel.parked.front(); transfer != nullptr && budget > 0;) {
      Transfer& parked = *std::exchange(transfer, transfer->next);
      if (parked.message.size > room()) continue;
      budget -= static_cast<std::int64_t>(parked.message.size + sizeof(Transfer));
      transfers_.take_in(parked);
      took = true;
    }
    if (!took) return false;
  }
  core_.channels.post(
      channel,
      channel.intake.grant((needs & wire::Starved::for_bytes) != 0 ? limits.credit_bytes : 0,
                           (needs & wire::Starved::for_envelopes) != 0 ? limits.credit_envelopes : 0));
  return true;
}

Time Overdraft::endure_flood(Channel& channel, Time now) {
  const Time deadline = after(channel.flooded_since, core_.limits.flood_timeout);
  if (now < deadline) return deadline;
  // Multi-receive buffers do not fail, so for them this would be said again and again.
  if (std::exchange(flooder_, channel.peer) != channel.peer)
    core_.log.warn(
        "{} cannot send more, as unwanted messages fill {} bytes here, so receives that wait for it fail. "
        "Receive messages sooner, or raise SENNIT_UNEXPECTED_LIMIT",
        core_.channels.name(channel.peer), holdings_.bytes());
  receiver_.fail_posted(Errc::flooded, [&](const Receive& receive) {
    return receive.many == nullptr && receive.pattern.admits(channel.peer);
  });
  ledger_.fail_calls(channel, Errc::flooded);
  channel.flooded_since = never;
  return never;
}

}  // namespace sennit::detail

#include "engine/receive/overdraft.hpp"

namespace sennit::detail {
namespace {

constexpr Duration review_interval = 1ms;
// A receiver that has consumed a message this recently is slow, not stuck, so its sender gets no more.
constexpr Duration consumer_patience = 10ms;
// For an endpoint that is getting on with other work, or that only stands ready for more.
constexpr Duration slow_interval = 100ms;

/// Whether the peer has a message that it cannot even announce, and which might be the one wanted here.
bool is_blocked(const Channel& channel) {
  return (channel.rx.credit.needs() & ~wire::Starved::for_fins) != 0;
}

}  // namespace

void Overdraft::on_starved(Channel& channel, const wire::Starved& starved) {
  channel.rx.credit.note(starved);
  channel.overdraft.unwanted_at.reset();
  core_.channels.schedule(channel, Task::overdraft);
}

void Overdraft::on_closing(Channel& channel) {
  // Receives for its messages may be about to be posted, which would spare a copy.
  if (!channel.overdraft.peer_closing)
    channel.overdraft.next_review = core_.deadlines.after(consumer_patience);
  channel.overdraft.peer_closing = true;
  channel.overdraft.unwanted_at.reset();
  core_.channels.schedule(channel, Task::overdraft);
}

bool Overdraft::floods_probe(const Channel* source) {
  if (flooder_ == any_peer || (source != nullptr && source->peer != flooder_)) return false;
  const Channel* flooder = core_.channels.find(std::exchange(flooder_, any_peer));
  return flooder != nullptr && is_blocked(*flooder) &&
         flooder->rx.unexpected_taken == flooder->overdraft.taken_seen;
}

Time Overdraft::tick(Time now) {
  Time next = never;
  tally_.reset();
  core_.channels.run(Task::overdraft, [&](Channel& channel) {
    if (channel.dropped() || channel.close.told != Channel::Farewell::none ||
        (channel.rx.credit.needs() == 0 && !channel.overdraft.peer_closing))
      return;
    core_.channels.schedule(channel, Task::overdraft);
    if (!channel.overdraft.peer_closing && core_.away) return;
    if (core_.away) rendezvous_.ask_for_postponed(channel);
    if (channel.rx.credit.needs() == 0 && channel.rx.parked.empty()) return;
    // Until the program wants something, another review would find the same.
    if (channel.overdraft.unwanted_at == core_.posts + stalls_.probes_missed() &&
        now < channel.overdraft.next_review)
      return;
    next = std::min(
        next, now < channel.overdraft.next_review ? channel.overdraft.next_review : review(channel, now));
  });
  return next;
}

Time Overdraft::review(Channel& channel, Time now) {
  channel.overdraft.unwanted_at.reset();
  const Time flooded_since = std::exchange(channel.overdraft.flooded_since, never);
  if (channel.rx.credit.owes(channel.rx.credit.needs()) ||
      (channel.rx.credit.needs() == wire::Starved::for_fins && channel.rx.small_parked == 0)) {
    core_.channels.post(channel, channel.rx.credit.grant());
    return channel.overdraft.peer_closing ? now : never;
  }
  channel.overdraft.next_review = now + review_interval;
  if (std::exchange(channel.overdraft.taken_seen, channel.rx.unexpected_taken) !=
      channel.rx.unexpected_taken) {
    channel.overdraft.flood_reported = false;
    return channel.overdraft.next_review = now + consumer_patience;
  }
  if (channel.overdraft.peer_closing) {
    const bool extended = channel.rx.credit.needs() != 0 && extend(channel);
    if (take_in(channel, UINT64_MAX, 0) || extended) return channel.overdraft.next_review;
    if (core_.away || !is_blocked(channel)) return never;
  }
  // On a slow link, more credit or more payloads taken in would only delay the bytes that are already due.
  if (!channel.rx.moving.empty()) return never;
  const Pace pace = pace_for(channel);
  if (pace == Pace::not_at_all) {
    if (!channel.overdraft.peer_closing && channel.rma.notices_unpaid == 0 && channel.calls.inbox.empty())
      channel.overdraft.unwanted_at = core_.posts + stalls_.probes_missed();
    // A program that probes does so only now and then.
    if (now < after(channel.overdraft.last_wanted, core_.limits.flood_timeout))
      channel.overdraft.flooded_since = flooded_since;
    return never;
  }
  if (pace == Pace::slowly && now < channel.overdraft.next_grant) return channel.overdraft.next_grant;
  if (extend(channel)) {
    channel.overdraft.next_grant = now + slow_interval;
    return never;
  }
  channel.overdraft.last_wanted = now;
  channel.overdraft.flooded_since = std::min(flooded_since, now);
  return endure_flood(channel, now);
}

Overdraft::Pace Overdraft::pace_for(Channel& channel) {
  if (!tally_) tally_ = stalls_.tally();
  const bool probing =
      std::exchange(channel.overdraft.probes_missed_seen, stalls_.probes_missed()) != stalls_.probes_missed();
  const bool progressing =
      std::exchange(channel.overdraft.consumed_seen, tally_->consumed) != tally_->consumed;
  if (!probing && !tally_->waiting) {
    // More credit would only bring more notices to a program that is not collecting them.
    return tally_->standing && channel.rma.notices_unpaid == 0 ? Pace::slowly : Pace::not_at_all;
  }
  const bool wanted = (probing && stalls_.last_probe().admits(channel.peer)) ||
                      !channel.tx.outbox[Stage::calling].empty() ||
                      receiver_.has_posted([&](const Receive& each) {
                        return each.many == nullptr && each.pattern.admits(channel.peer);
                      });
  return (wanted && is_blocked(channel)) || !progressing ? Pace::at_once : Pace::slowly;
}

std::uint64_t Overdraft::room(const Channel& channel) const {
  const std::uint64_t used =
      unexpected_.bytes() + core_.spooled_bytes + channel.rma.notices_unpaid * sizeof(Completion);
  return core_.limits.unexpected_bytes - std::min(core_.limits.unexpected_bytes, used);
}

bool Overdraft::extend(Channel& channel) {
  const Limits& limits = core_.limits;
  if (room(channel) == 0) return false;
  std::uint32_t needs = channel.rx.credit.needs();
  if (!is_blocked(channel)) {
    // Payloads leave some of the limit to the envelopes, behind which a wanted message could be stuck.
    const std::uint64_t kept_free = limits.unexpected_bytes / 8;
    if (!take_in(channel, wire::max_small_rts, kept_free)) return false;
    // A sender that waits for each send in turn should not have to stall for each.
    channel.rx.take_in_budget = std::min(static_cast<std::uint64_t>(limits.credit_bytes),
                                         room(channel) - std::min(room(channel), kept_free));
    if (channel.rx.credit.bytes() < std::min(wire::max_small_rts, channel.rx.take_in_budget))
      needs |= wire::Starved::for_bytes;
  }
  wire::Credit credit =
      channel.rx.credit.grant((needs & wire::Starved::for_bytes) != 0 ? limits.credit_bytes : 0,
                              (needs & wire::Starved::for_envelopes) != 0 ? limits.credit_envelopes : 0);
  credit.slots = needs & wire::Starved::for_slots;
  core_.channels.post(channel, credit);
  return true;
}

/// Takes in some of the parked payloads, and returns whether there were any. The latest go first, as a sender
/// that has gone on to post more was not waiting for the earlier ones.
bool Overdraft::take_in(Channel& channel, std::uint64_t longest, std::uint64_t kept_free) {
  std::int64_t budget = 4 * core_.limits.credit_bytes;
  bool took = false;
  for (Transfer* next = channel.rx.parked.back(); next != nullptr && budget > 0;) {
    Transfer& parked = *std::exchange(next, next->previous);
    const std::uint64_t size = parked.message.size;
    if (parked.holder == nullptr || parked.awaits_match || size > longest || size > room(channel) ||
        room(channel) - size < kept_free)
      continue;
    budget -= static_cast<std::int64_t>(size + sizeof(Transfer));
    took |= rendezvous_.try_take_in(parked);
  }
  return took;
}

Time Overdraft::endure_flood(Channel& channel, Time now) {
  const Time deadline = after(channel.overdraft.flooded_since, core_.limits.flood_timeout);
  if (now < deadline) return deadline;
  channel.overdraft.flooded_since = never;
  if (!std::exchange(channel.overdraft.flood_reported, true)) {
    core_.log.warn(
        "{} waits for this endpoint to receive its messages, but unwanted ones fill {} bytes here. Meanwhile "
        "{}. Receive messages sooner, or raise SENNIT_UNEXPECTED_LIMIT",
        core_.channels.name(channel.peer), unexpected_.bytes(), stalls_.describe());
  }
  if (!is_blocked(channel)) return never;
  flooder_ = channel.peer;
  receiver_.fail_posted(Errc::flooded, [&](const Receive& receive) {
    return receive.many == nullptr && receive.space != Space::notice && receive.pattern.admits(channel.peer);
  });
  sends_.fail_calls(channel, Errc::flooded);
  return never;
}

}  // namespace sennit::detail

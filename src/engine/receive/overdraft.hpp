#pragma once

#include "engine/peer/waits.hpp"
#include "engine/receive/receiver.hpp"
#include "engine/send/ledger.hpp"

namespace sennit::detail {

/// Decides what to do for a sender that is stalled: for credit, for slots, or until its offers are taken.
///
/// Holding it back bounds memory. But whatever this endpoint waits for, from anybody, may depend on that
/// sender getting further, and a sender that is closing can do nothing else. So it gets more while none of
/// its messages is being consumed, up to a hard limit at which the receives that wait for it fail.
class Overdraft {
 public:
  Overdraft(Core& core, Holdings& holdings, Transfers& transfers, Receiver& receiver, Ledger& ledger,
            Waits& waits)
      : core_(core),
        holdings_(holdings),
        transfers_(transfers),
        receiver_(receiver),
        ledger_(ledger),
        waits_(waits) {}

  void on_starved(Channel& channel, const wire::Starved& starved);
  void on_closing(Channel& channel);
  /// Whether a probe that has found nothing never will. `source` is null for any_peer.
  bool floods_probe(const Channel* source);

  Time tick(Time now);

 private:
  /// How soon a sender is given more.
  enum class Pace : std::uint8_t { not_at_all, slowly, at_once };

  Time review(Channel& channel, Time now);
  Pace pace_for(Channel& channel);
  [[nodiscard]] std::uint64_t room(const Channel& channel) const;
  bool extend(Channel& channel);
  bool take_in(Channel& channel, std::uint64_t longest, std::uint64_t kept_free);
  Time endure_flood(Channel& channel, Time now);

  Core& core_;
  Holdings& holdings_;
  Transfers& transfers_;
  Receiver& receiver_;
  Ledger& ledger_;
  Waits& waits_;
  std::optional<Waits::Tally> tally_;  // Made once in a tick, if it is needed.
  Peer flooder_ = any_peer;            // The next probe that could match this peer fails.
};

}  // namespace sennit::detail

#pragma once

#include "engine/handlers.hpp"
#include "engine/receiver.hpp"

namespace sennit::detail {

/// Decides what to do for a sender that has run out of credit or of slots.
///
/// Holding it back bounds memory, but MPI allows a wanted message to be behind any number of unwanted ones.
/// So a sender gets more while something here waits on it and none of its messages is being consumed, up to
/// a hard limit at which the waiting receives fail.
class Overdraft {
 public:
  Overdraft(Core& core, Holdings& holdings, Transfers& transfers, Receiver& receiver, Ledger& ledger,
            const Handlers& handlers)
      : core_(core),
        holdings_(holdings),
        transfers_(transfers),
        receiver_(receiver),
        ledger_(ledger),
        handlers_(handlers) {}

  void on_starved(Channel& channel, const wire::Starved& starved);
  /// A probe has found nothing, which counts as waiting. `source` is null for any_peer.
  /// Returns `flooded` if it never will.
  Errc on_probe_miss(Channel* source);
  Time tick(Time now);

 private:
  Time review(Channel& channel, Time now);
  Receiver::Interest interest_in(Channel& channel);
  bool extend(Channel& channel);
  Time endure_flood(Channel& channel, Time now);

  Core& core_;
  Holdings& holdings_;
  Transfers& transfers_;
  Receiver& receiver_;
  Ledger& ledger_;
  const Handlers& handlers_;
  std::uint64_t wildcard_probes_missed_ = 0;
  Peer flooder_ = any_peer;  // The next probe that could match this peer fails.
};

}  // namespace sennit::detail

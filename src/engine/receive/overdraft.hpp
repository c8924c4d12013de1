#pragma once

#include "engine/peer/stall_detector.hpp"
#include "engine/receive/receiver.hpp"
#include "engine/send/send_table.hpp"

namespace sennit::detail {

/// Grants extra credit or slots to a stalled sender, or takes in its RTSs.
///
/// Holding it back bounds memory. But whatever this endpoint waits for, from anybody, may depend on that
/// sender getting further, and a sender that is closing can do nothing else. So it gets more while none of
/// its messages is being consumed, up to a hard limit at which the receives that wait for it fail.
class Overdraft {
 public:
  Overdraft(Core& core, UnexpectedPool& unexpected, RendezvousReceiver& rendezvous, Receiver& receiver,
            SendTable& sends, StallDetector& stalls)
      : core_(core),
        unexpected_(unexpected),
        rendezvous_(rendezvous),
        receiver_(receiver),
        sends_(sends),
        stalls_(stalls) {}

  void on_starved(Channel& channel, const wire::Starved& starved);
  void on_closing(Channel& channel);
  /// Whether a probe that has found nothing never will. `source` is null for any_peer.
  bool floods_probe(const Channel* source);

  Time tick(Time now);

 private:
  enum class Pace : std::uint8_t { not_at_all, slowly, at_once };

  Time review(Channel& channel, Time now);
  Pace pace_for(Channel& channel);
  [[nodiscard]] std::uint64_t room(const Channel& channel) const;
  bool extend(Channel& channel);
  bool take_in(Channel& channel, std::uint64_t longest, std::uint64_t kept_free);
  Time endure_flood(Channel& channel, Time now);

  Core& core_;
  UnexpectedPool& unexpected_;
  RendezvousReceiver& rendezvous_;
  Receiver& receiver_;
  SendTable& sends_;
  StallDetector& stalls_;
  std::optional<StallDetector::Tally> tally_;  // Made once in a tick, if it is needed.
  Peer flooder_ = any_peer;                    // The next probe that could match this peer fails.
};

}  // namespace sennit::detail

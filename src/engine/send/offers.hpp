#pragma once

#include "engine/send/ledger.hpp"

namespace sennit::detail {

/// The sending side of the rendezvous: offer, wait for the answer, then stream unless the receiver pulls.
class Offers {
 public:
  /// `secret` is random, so that no other process's memory passes for a guard.
  Offers(Core& core, Ledger& ledger, std::uint64_t secret) : core_(core), ledger_(ledger), secret_(secret) {}

  /// Whether a message's slices can follow its offer unasked, which saves a round trip and needs no further
  /// call.
  [[nodiscard]] bool can_push(const Send& send) const;
  /// False if the link has no room. The send may have ended on return.
  bool make(Send& send, bool pushed);
  /// These are false if the frame breaks the protocol.
  [[nodiscard]] bool on_clear(Channel& channel, const wire::Clear& clear);
  [[nodiscard]] bool on_taken(Channel& channel, const wire::Taken& taken);
  /// Writes a few slices, and enlists the channel again if the link would take more.
  void stream(Channel& channel);

 private:
  Core& core_;
  Ledger& ledger_;
  std::uint64_t secret_;
};

}  // namespace sennit::detail

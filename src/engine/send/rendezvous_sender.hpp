#pragma once

#include "engine/rma/target.hpp"
#include "engine/send/send_table.hpp"

namespace sennit::detail {

/// The sending side of the rendezvous: sends an RTS, and slices after a CTS. A FIN ends it without them.
class RendezvousSender {
 public:
  /// `secret` is random, so that no other process's memory passes for a guard.
  RendezvousSender(Core& core, SendTable& sends, RmaTarget& target, ZeroCopy& zero_copy, std::uint64_t secret)
      : core_(core), sends_(sends), target_(target), zero_copy_(zero_copy), secret_(secret) {}

  /// Before send_rts(): lets the receiver read the message through a window, if it can. Throws
  /// std::bad_alloc.
  void lend(Send& send, const Grant& allocated);
  /// False if the link has no room. The send may have ended on return.
  bool send_rts(Send& send, bool pushed);
  /// These are false if the frame breaks the protocol.
  [[nodiscard]] bool on_cts(Channel& channel, const wire::Cts& cts);
  [[nodiscard]] bool on_fin(Channel& channel, const wire::Fin& fin);
  /// Writes a few slices, and schedules the channel again if the link would take more.
  void stream(Channel& channel);

 private:
  std::uint64_t next_guard() { return (secret_ += 2) | 1; }

  Core& core_;
  SendTable& sends_;
  RmaTarget& target_;
  ZeroCopy& zero_copy_;
  std::uint64_t secret_;
};

}  // namespace sennit::detail

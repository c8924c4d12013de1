#pragma once

#include "engine/send/ledger.hpp"

namespace sennit::detail {

/// Has a peer's NIC do puts, gets and atomics on the peer's allocated memory, where the link can.
///
/// An errand stays at the front of its channel's queue until it ends, so that nothing overtakes it. One that
/// the NIC refuses then goes to the peer as a request, so that refusals are implemented once.
class Errands {
 public:
  Errands(Core& core, Ledger& ledger) : core_(core), ledger_(ledger) {}

  /// Whether the link has taken the send, which is in the queue or is to join it. Throws std::bad_alloc, but
  /// not for one that is in the queue.
  bool launch(Send& send) { return !send.channel->apertures.empty() && try_launch(send); }
  void on_end(Channel& channel, std::uint64_t id, Errand::End end, Bytes result);
  /// Throws std::bad_alloc.
  static void on_opened(Channel& channel, const wire::Opened& opened);

 private:
  bool try_launch(Send& send);

  Core& core_;
  Ledger& ledger_;
};

}  // namespace sennit::detail

#pragma once

#include "engine/receive/receiver.hpp"
#include "engine/send/send_table.hpp"

namespace sennit::detail {

/// Ends operations early: when the user asks, or at their deadlines. It never needs the peer's help, since
/// the peer may be why they have not ended.
class Canceller {
 public:
  Canceller(Core& core, SendTable& sends, ReceiveTable& receives, RendezvousReceiver& rendezvous,
            Receiver& receiver)
      : core_(core), sends_(sends), receives_(receives), rendezvous_(rendezvous), receiver_(receiver) {}

  /// Returns whether there was such an operation.
  [[nodiscard]] bool cancel(void* context, CancelOptions options);
  Time tick(Time now);

  /// cancel() for a Continuation's operations, wherever they are.
  void cancel_all(Continuation& next) { end_all(&next, {.even_if_matched = true}, false); }
  /// Cancels the batches that have this local region.
  void cancel_batches(Key local);

 private:
  bool end_all(void* context, CancelOptions options, bool only_one);
  bool is_unique(void* context);
  void end(Send& send, Errc why);
  void end(Receive& receive, Errc why);

  Core& core_;
  SendTable& sends_;
  ReceiveTable& receives_;
  RendezvousReceiver& rendezvous_;
  Receiver& receiver_;
  std::uint64_t posts_seen_ = 0;
  std::vector<void*> contexts_;  // Sorted. Those outstanding at `posts_seen_`, or empty.
};

}  // namespace sennit::detail

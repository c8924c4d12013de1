#pragma once

#include "engine/receive/receiver.hpp"
#include "engine/send/ledger.hpp"

namespace sennit::detail {

/// Ends operations early: when the user asks, or at their deadlines. It never needs the peer's help, since
/// the peer may be why they have not ended.
class Canceller {
 public:
  Canceller(Core& core, Ledger& ledger, Deliveries& deliveries, Transfers& transfers, Receiver& receiver)
      : core_(core), ledger_(ledger), deliveries_(deliveries), transfers_(transfers), receiver_(receiver) {}

  /// Returns whether there was such an operation.
  [[nodiscard]] bool cancel(void* context, CancelOptions options);
  Time tick(Time now);

 private:
  bool is_unique(void* context);
  void end(Send& send, Errc why);
  void end(Receive& receive, Errc why);

  Core& core_;
  Ledger& ledger_;
  Deliveries& deliveries_;
  Transfers& transfers_;
  Receiver& receiver_;
  std::uint64_t posts_seen_ = 0;
  std::vector<void*> contexts_;  // Sorted. All that were outstanding at that count, or none.
};

}  // namespace sennit::detail

#pragma once

#include "engine/ledger.hpp"
#include "engine/receiver.hpp"

namespace sennit::detail {

/// Ends operations early: when the user asks, or at their deadlines. It never needs the peer's help, since
/// the peer may be why they have not ended.
class Canceller {
 public:
  Canceller(Core& core, Ledger& ledger, Deliveries& deliveries, Transfers& transfers, Receiver& receiver)
      : core_(core), ledger_(ledger), deliveries_(deliveries), transfers_(transfers), receiver_(receiver) {}

  /// Returns whether there was such an operation.
  [[nodiscard]] bool cancel(void* context, const CancelOptions& options);
  Time tick(Time now);

 private:
  void end(Send& send, Errc why);
  void end(Receive& receive, Errc why);

  Core& core_;
  Ledger& ledger_;
  Deliveries& deliveries_;
  Transfers& transfers_;
  Receiver& receiver_;
};

}  // namespace sennit::detail

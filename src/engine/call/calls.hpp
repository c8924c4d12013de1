#pragma once

#include "engine/receive/transfers.hpp"
#include "engine/send/ledger.hpp"

namespace sennit::detail {

/// The caller's side of active messages. A call is a Send until its answer comes, and then a Receive.
class Calls {
 public:
  Calls(Core& core, Ledger& ledger, Deliveries& deliveries, Holdings& holdings, Transfers& transfers)
      : core_(core), ledger_(ledger), deliveries_(deliveries), holdings_(holdings), transfers_(transfers) {}

  /// False if it breaks the protocol. Throws std::bad_alloc.
  [[nodiscard]] bool on_answer(Channel& channel, const Arrival& arrival);

 private:
  void deliver(const Arrival& arrival, Receive& receive, Errc status);

  Core& core_;
  Ledger& ledger_;
  Deliveries& deliveries_;
  Holdings& holdings_;
  Transfers& transfers_;
};

}  // namespace sennit::detail

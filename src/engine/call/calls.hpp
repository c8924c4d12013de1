#pragma once

#include "engine/receive/rendezvous_receiver.hpp"
#include "engine/send/send_table.hpp"

namespace sennit::detail {

/// The caller's side of active messages. A call is a Send until its answer comes, and then a Receive.
class Calls {
 public:
  Calls(Core& core, SendTable& sends, ReceiveTable& receives, UnexpectedPool& unexpected,
        RendezvousReceiver& rendezvous)
      : core_(core), sends_(sends), receives_(receives), unexpected_(unexpected), rendezvous_(rendezvous) {}

  /// False if the answer breaks the protocol. Throws std::bad_alloc.
  [[nodiscard]] bool on_answer(Channel& channel, const Arrival& arrival);

 private:
  void deliver(const Arrival& arrival, Receive& receive, Errc status);

  Core& core_;
  SendTable& sends_;
  ReceiveTable& receives_;
  UnexpectedPool& unexpected_;
  RendezvousReceiver& rendezvous_;
};

}  // namespace sennit::detail

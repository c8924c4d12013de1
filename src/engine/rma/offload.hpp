#pragma once

#include "engine/send/send_table.hpp"

namespace sennit::detail {

/// Has a peer's NIC do puts, gets and atomics on the peer's allocated memory, where the link can.
///
/// An RDMA operation stays at the front of its channel's queue until it ends, so that nothing overtakes it.
/// One that the NIC refuses then goes to the peer as a request, so that refusals are implemented once.
class Offload {
 public:
  Offload(Core& core, SendTable& sends) : core_(core), sends_(sends) {}

  /// Whether the link has taken the send, which is in the queue or is to join it. Throws std::bad_alloc, but
  /// not for one that is in the queue.
  bool launch(Send& send) { return !send.channel->rma.remote_keys.empty() && try_launch(send); }
  void on_end(Channel& channel, std::uint64_t id, RdmaOp::End end, Bytes result);
  /// Throws std::bad_alloc.
  static void on_key_grant(Channel& channel, const wire::KeyGrant& grant);

 private:
  bool try_launch(Send& send);

  Core& core_;
  SendTable& sends_;
};

}  // namespace sennit::detail

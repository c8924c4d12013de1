#pragma once

#include "engine/peer/peer_monitor.hpp"

namespace sennit::detail {

/// Peers that are named by a port. What is posted to one waits in its channel until a link has found who
/// listens there. From then on the port and the address name one channel.
class Lookups {
 public:
  Lookups(Core& core, SendTable& sends, Receiver& receiver, PeerMonitor& monitor)
      : core_(core), sends_(sends), receiver_(receiver), monitor_(monitor) {}

  /// These throw std::bad_alloc.
  Peer add_peer(const Contact& contact);
  void on_found(Channel& named, const Contact& contact, const Contact& route);

 private:
  void merge(Channel& named, Channel& known);

  Core& core_;
  SendTable& sends_;
  Receiver& receiver_;
  PeerMonitor& monitor_;
};

}  // namespace sennit::detail

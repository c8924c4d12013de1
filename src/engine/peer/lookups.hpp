#pragma once

#include "engine/peer/departures.hpp"

namespace sennit::detail {

/// Peers that are named by a port. What is posted to one waits in its channel until a link has found who
/// listens there. From then on the port and the address name one channel.
class Lookups {
 public:
  Lookups(Core& core, Ledger& ledger, Receiver& receiver, Departures& departures)
      : core_(core), ledger_(ledger), receiver_(receiver), departures_(departures) {}

  /// These throw std::bad_alloc.
  Peer add_peer(const Contact& contact);
  void on_found(Channel& named, const Contact& contact, const Contact& route);

 private:
  void merge(Channel& named, Channel& known);

  Core& core_;
  Ledger& ledger_;
  Receiver& receiver_;
  Departures& departures_;
};

}  // namespace sennit::detail

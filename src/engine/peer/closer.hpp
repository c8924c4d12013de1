#pragma once

#include "engine/peer/peer_monitor.hpp"
#include "sennit/endpoint.hpp"

namespace sennit::detail {

/// The close protocol: stop receiving and say so, finish sending, say goodbye, and wait until the link has
/// got it all to each peer's host. It never waits for an answer, so crossed closes end.
class Closer {
 public:
  Closer(Core& core, SendTable& sends, RendezvousReceiver& rendezvous, Receiver& receiver,
         PeerMonitor& monitor)
      : core_(core), sends_(sends), rendezvous_(rendezvous), receiver_(receiver), monitor_(monitor) {}

  /// At exit the user's buffers may be gone, and only what the engine has copied is sent.
  void begin(bool buffers_valid, bool aborting);
  /// Call between rounds of progress. True when there is nothing left to wait for.
  [[nodiscard]] bool advance(Time now);
  void log_what_remains(Duration waited);
  /// Ends whatever is left, and lets go of every peer. Gives nothing if there is no memory for the report.
  std::optional<CloseReport> finish() noexcept;
  /// After begin(): sends nothing more, so peers take the close for a death.
  void abort() noexcept;

 private:
  bool advance(Channel& channel, Time now);
  void log_unconfirmed(const CloseReport& report);
  void log_traffic();

  Core& core_;
  SendTable& sends_;
  RendezvousReceiver& rendezvous_;
  Receiver& receiver_;
  PeerMonitor& monitor_;
};

}  // namespace sennit::detail

#pragma once

#include <list>

#include "engine/receive/receiver.hpp"
#include "engine/rma/target.hpp"
#include "engine/send/send_table.hpp"
#include "sennit/endpoint.hpp"

namespace sennit::detail {

/// Declares a peer dead, closed or unreachable. A link's report only makes it a suspect. judge() waits for
/// its last frames, which may hold a goodbye, and then calls declare_gone().
class PeerMonitor {
 public:
  PeerMonitor(Core& core, SendTable& sends, RendezvousReceiver& rendezvous, Receiver& receiver,
              RmaTarget& target)
      : core_(core), sends_(sends), rendezvous_(rendezvous), receiver_(receiver), target_(target) {}

  /// Throws std::bad_alloc.
  Status watch(Channel& channel, void* context);
  [[nodiscard]] bool cancel_watch(void* context);
  [[nodiscard]] bool watching() const { return !watches_.empty(); }
  void redirect(const Channel& from, Channel& to);

  /// The peer takes nothing more. It had received this many of our messages.
  void on_closing(Channel& channel, std::uint64_t messages_received);
  void on_goodbye(Channel& channel, std::uint64_t messages_received);

  /// Judges suspects, and dials the unconnected peers that receives wait for.
  Time tick(Time now);
  /// Ends everything that names the channel's peer, and lets go of its connections.
  void declare_gone(Channel& channel, Errc fate);
  /// For the peers whose channels have been released.
  CloseReport take_report() { return std::move(report_); }

 private:
  struct Watch {
    Channel* channel;
    void* context;
  };

  Time judge(Channel& channel, Time now);
  Time expect(Channel& channel, Time now);
  void release(Channel& channel);
  void refuse_sends(Channel& channel, Errc reason, bool all_received);
  void end_watch(const Watch& watch, Errc status);

  Core& core_;
  SendTable& sends_;
  RendezvousReceiver& rendezvous_;
  Receiver& receiver_;
  RmaTarget& target_;
  std::list<Watch> watches_;
  CloseReport report_;
};

}  // namespace sennit::detail

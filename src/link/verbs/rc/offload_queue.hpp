#pragma once

#include "link/verbs/rc/side_pair.hpp"

namespace sennit::detail::verbs {

/// Runs RDMA writes, reads and atomics to one peer. Their bytes pass through packets, so that the user can
/// cancel one without the NIC being stopped.
class OffloadQueue final : RcPair::Handler {
 public:
  OffloadQueue(RcTransport& transport, Path& path, Path::Owner& owner)
      : transport_(transport), path_(path), owner_(owner), pair_(transport, owner) {}
  ~OffloadQueue() = default;

  /// These three throw std::bad_alloc.
  bool post_rdma(const RdmaOp& op);
  void on_control(Bytes message);
  Time advance();
  /// Gives what is under way a while to end.
  void stop() { give_up_at_ = std::min(give_up_at_, SystemClock().now() + 500ms); }
  void stop_serving() { pair_.stop_serving(); }
  void report(Sink& sink, Peer peer);
  [[nodiscard]] bool waiting() const { return completed_ < posted_; }

 private:
  struct Slot {
    Packet packet;
    std::uint64_t id;
    RdmaOp::Kind kind;
    std::uint32_t end_packet;  ///< The number of the first packet after its own.
    RdmaOp::End end;
  };

  void on_completion(const ibv_wc& done, Bytes bytes) override;
  void settle(std::optional<std::uint32_t> next_packet);
  void address(ibv_send_wr& work, const RdmaOp& op);
  Slot& slot(std::uint64_t number) { return slots_[number % slots_.size()]; }

  RcTransport& transport_;
  Path& path_;
  Path::Owner& owner_;
  std::vector<Slot> slots_;
  SidePair pair_;
  // Counts of work requests.
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t reported_ = 0;
  std::uint64_t reads_end_ = 0;
  std::uint64_t atomics_end_ = 0;
  std::uint64_t first_work_ = 0;  // The pair's.
  std::uint32_t next_packet_ = 0;
  std::uint32_t completed_packet_ = 0;
  Time next_ask_{};  // After one side had no queue pair to spare, or no route.
  Time give_up_at_ = never;
  bool doubting_ = false;  // The pair has failed, and the peer is yet to be asked what it has done.
};

}  // namespace sennit::detail::verbs

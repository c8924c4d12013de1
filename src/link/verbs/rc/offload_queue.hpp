#pragma once

#include "link/verbs/rc/side_pair.hpp"

namespace sennit::detail::verbs {

/// Runs RDMA writes, reads and atomics to one peer. Their bytes pass through packets, so that the user can
/// cancel one without the NIC being stopped.
class OffloadQueue final : RcPair::Handler {
 public:
  OffloadQueue(RcTransport& transport, Path& path, Path::Owner& owner)
      : transport_(transport), path_(path), owner_(owner), pair_(transport, owner, SidePair::Lane::offload) {}
  ~OffloadQueue() = default;

  /// These two throw std::bad_alloc.
  bool post_rdma(const RdmaOp& op);
  void on_control(Bytes message) { declined_ |= pair_.on_control(message) == SidePair::News::refused; }
  void report(Sink& sink, Peer peer);
  [[nodiscard]] bool waiting() const { return completed_ < posted_; }

 private:
  struct Slot {
    Packet packet;
    std::uint64_t id;
    RdmaOp::End end;
  };

  void on_completion(const ibv_wc& done, Bytes bytes) override;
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
  bool declined_ = false;  // One side had no queue pair to spare.
};

}  // namespace sennit::detail::verbs

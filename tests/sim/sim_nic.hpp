#pragma once

#include <deque>

#include "sim/network.hpp"

namespace sennit::sim {

/// What a NIC does for one process on another's memory, at any time and without that one's engine.
class SimNic {
 public:
  SimNic(Network& network, Pipe& way) : network_(network), way_(way) {}

  std::unique_ptr<PinnedBuffer> pin(Bytes bytes) noexcept;
  std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, const detail::ReadTarget& into,
                                       std::uint64_t transfer) noexcept;
  bool register_region(MutableBytes memory, std::unique_ptr<MemoryRegion>& memory_region);
  bool post_rdma(const RdmaOp& op) noexcept;
  /// Does some of what is under way, or all.
  void work(Sink& sink, Peer peer, bool all);

 private:
  struct Read {
    std::uint64_t pinned;
    std::byte* into;
    std::vector<Range> left;  ///< The last is read first.
    std::uint64_t transfer;
  };
  struct Reading;
  template <typename Handle>
  struct Registered;

  RdmaOp::End perform(const RdmaOp& op, std::vector<std::byte>& bytes);
  void lose_rdma_ops(Sink& sink, Peer peer);

  Network& network_;
  Pipe& way_;
  std::map<std::uint64_t, Read> reads_;
  std::deque<std::pair<RdmaOp, std::vector<std::byte>>> ops_;
};

}  // namespace sennit::sim

#pragma once

#include "link/verbs/rc/offload_queue.hpp"
#include "link/verbs/rc/rc_credit.hpp"
#include "link/verbs/rc/rdma_reader.hpp"

namespace sennit::detail::verbs {

/// A stream over one RC queue pair. Packets have no header: credit goes in the immediate data.
class RcPath final : public Path, RcPair::Handler {
 public:
  static Result<std::unique_ptr<Path>> create(Owner& owner, RcTransport& transport);
  RcPath(Owner& owner, RcTransport& transport);
  ~RcPath() override;

  [[nodiscard]] PathAddress local_address() const override;
  Status connect(Bytes remote) override;
  [[nodiscard]] std::size_t room() const override {
    return packets_allowed() * transport_.packets.packet_size();
  }
  std::size_t write(std::span<const Bytes> pieces) override;
  void seek_confirmation() override;
  Time advance() override;
  void on_control(Bytes message) override;
  [[nodiscard]] bool waiting() const override { return completed_ < posted_ || offload_.waiting(); }

  std::unique_ptr<PinnedBuffer> pin(Bytes bytes) override { return transport_.pinned.pin(bytes); }
  std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, MutableBytes into,
                                       std::uint64_t transfer) override {
    return reader_.start_read(from, into, transfer);
  }
  bool register_region(MutableBytes memory, const Terms& terms,
                       std::unique_ptr<MemoryRegion>& region) override;
  bool post_rdma(const RdmaOp& op) override { return health() && offload_.post_rdma(op); }
  void report(Sink& sink, Peer peer) override;

 private:
  /// A place in the send queue.
  struct Slot {
    Packet packet;          ///< If the NIC still needs it.
    std::uint64_t written;  ///< Its end offset in the stream.
  };
  /// What the NIC may use until its queue pair is no more.
  struct Queue final : RcTransport::Remains {
    explicit Queue(RcTransport& its) : transport(its), credit(its.credit_pool) { ++transport.connections; }
    ~Queue() override { --transport.connections; }

    RcTransport& transport;
    RcCredit credit;
    std::array<Slot, RcTransport::send_depth> slots{};
    std::unique_ptr<RcPair> pair;
  };
  class Chain;

  void on_completion(const ibv_wc& done, Bytes bytes) override;
  [[nodiscard]] std::size_t free_slots() const;
  [[nodiscard]] std::size_t packets_allowed() const;
  Time advance_credit();
  void send_empty(std::uint32_t word);

  RcTransport& transport_;
  std::unique_ptr<Queue> queue_;
  RdmaReader reader_{transport_, owner_};
  OffloadQueue offload_{transport_, *this, owner_};
  std::uint64_t written_ = 0;
  // Counts of work requests.
  std::uint64_t posted_ = 0;
  std::uint64_t signalled_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t written_at_check_ = 0;
  Time next_check_ = never;  // For credit that is going unused.
  bool connected_ = false;
  bool confirmation_wanted_ = false;
  bool lacked_packet_ = false;
};

}  // namespace sennit::detail::verbs

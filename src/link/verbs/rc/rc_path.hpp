#pragma once

#include "link/verbs/rc/offload_queue.hpp"
#include "link/verbs/rc/rc_credit.hpp"
#include "link/verbs/rc/rc_rails.hpp"

namespace sennit::detail::verbs {

/// A stream over one RC queue pair, which carries RDMA reads too. Packets have no header: credit goes in the
/// immediate data.
class RcPath final : public Path, RcPair::Handler, ReadLane {
 public:
  static Result<std::unique_ptr<Path>> create(Owner& owner, RcTransport& transport);
  RcPath(Owner& owner, RcTransport& its);
  ~RcPath() override;

  [[nodiscard]] PathAddress local_address() const override;
  Status connect(Bytes remote) override;
  [[nodiscard]] std::size_t room() const override {
    return packets_allowed() * transport.packets.packet_size();
  }
  std::size_t write(std::span<const Bytes> pieces) override;
  void seek_confirmation() override;
  Time advance() override;
  void on_control(Bytes message) override;
  [[nodiscard]] bool waiting() const override { return completed_ < posted_ || offload_.waiting(); }

  void stop() override;
  [[nodiscard]] bool stopped() const override { return phase_ == Phase::drained && !offload_.waiting(); }
  std::vector<std::byte> take_unconfirmed() override;

  std::unique_ptr<PinnedBuffer> pin(Bytes bytes, RegisteredMemory& memory) override;
  std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, const ReadTarget& into,
                                       std::uint64_t transfer) override;
  bool register_region(MutableBytes memory, const Terms& terms,
                       std::unique_ptr<MemoryRegion>& region) override;
  bool post_rdma(const RdmaOp& op) override {
    return health() && op.port == peer.place && offload_.post_rdma(op);
  }
  void report(Sink& sink, Peer to) override;

 private:
  /// A place in the send queue. It keeps its bytes until the peer has them, in case another path must send
  /// them.
  struct Slot {
    Packet packet;          ///< Unless it is sent inline.
    std::uint64_t written;  ///< Its end offset in the stream.
    std::uint32_t inline_size;
    bool is_read;
    std::array<std::byte, Device::most_inline> inline_bytes;
  };
  enum class Phase : std::uint8_t { unconnected, open, draining, drained };
  /// What the NIC may use until its queue pair is no more.
  struct Queue final : RcTransport::Remains {
    explicit Queue(RcTransport& its) : transport(its), credit(its.credit_pool) { transport.count_paths(1); }
    ~Queue() override { transport.count_paths(-1); }

    RcTransport& transport;
    RcCredit credit;
    std::array<Slot, RcTransport::send_depth> slots{};
    std::unique_ptr<RcPair> pair;
  };
  class Chain;

  void on_completion(const ibv_wc& done, Bytes bytes) override;
  [[nodiscard]] bool takes_read() const override;
  void post_read(ibv_send_wr& work) override;
  void break_off(const char* why) override;
  void flush();
  [[nodiscard]] std::size_t free_slots() const;
  [[nodiscard]] std::size_t packets_allowed() const;
  Time advance_credit();
  Time advance_drain();
  void send_empty(std::uint32_t word);
  Slot& slot(std::uint64_t number) { return queue_->slots[number % RcTransport::send_depth]; }
  Slot& take_slot();
  void complete(std::uint64_t end);

  std::unique_ptr<Queue> queue_;
  RdmaReader reader_{owner_};
  RcRails rails_{*this, reader_, owner_};
  OffloadQueue offload_{transport, *this, owner_};
  std::uint64_t written_ = 0;
  // Counts of work requests.
  std::uint64_t posted_ = 0;
  std::uint64_t signalled_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t reads_end_ = 0;  // 0 once the last read has ended, however.
  std::uint64_t written_at_check_ = 0;
  Time next_check_ = never;  // For credit that is going unused.
  Phase phase_ = Phase::unconnected;
  Time flushed_at_ = never;
  std::optional<std::uint64_t> emptied_;  // The transport's count once the flush had had its time.
  bool confirmation_wanted_ = false;
  bool lacked_packet_ = false;
};

}  // namespace sennit::detail::verbs

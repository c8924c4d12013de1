#pragma once

#include "link/verbs/rc/offload_queue.hpp"
#include "link/verbs/rc/rc_credit.hpp"
#include "link/verbs/rc/rdma_reader.hpp"

namespace sennit::detail::verbs {

/// A stream over one RC queue pair. Packets have no header: credit goes in the immediate data.
/// rc_resume.cpp replaces a pair that has failed.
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
  [[nodiscard]] bool waiting() const override {
    return completed_ < posted_ || offload_.waiting() || phase_ != Phase::open;
  }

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
  /// A place in the send queue, with all that is needed to post it again.
  struct Slot {
    Packet packet;          ///< Unless it is sent inline.
    std::uint64_t written;  ///< Its end offset in the stream.
    std::uint64_t sends;    ///< How many take a receive buffer, up to and with this one.
    ibv_wr_opcode opcode;
    std::uint32_t credit;
    std::uint32_t inline_size;
    std::array<std::byte, Device::most_inline> inline_bytes;
  };
  enum class Phase : std::uint8_t {
    open,
    draining,   ///< The old pair is being flushed.
    replaced,   ///< The new one is yet to be connected.
    connected,  ///< The peer's is not known to be.
  };
  struct ResumeMessage {
    std::uint16_t ready = 0;  ///< If not 0, its new pair is connected, and the rest is unused.
    SidePair::Lane lane = SidePair::Lane::stream;
    std::uint32_t unused = 0;
    std::uint64_t receives = 0;
    RcAddress address{};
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
  Slot& slot(std::uint64_t number) { return queue_->slots[number % RcTransport::send_depth]; }
  std::uint64_t prepare(ibv_wr_opcode opcode, std::uint32_t credit = 0, Packet packet = {});
  void complete(std::uint64_t end);
  void send_again();

  void on_failure(ibv_wc_status status);
  void start_draining();
  void on_resume(const ResumeMessage& message);
  Time advance_resume();
  Status replace_pair();
  bool settle_sends(std::uint64_t received);

  RcTransport& transport_;
  std::unique_ptr<Queue> queue_;
  RdmaReader reader_{transport_, owner_};
  OffloadQueue offload_{transport_, *this, owner_};
  std::uint64_t written_ = 0;
  // Counts of work requests.
  std::uint64_t posted_ = 0;
  std::uint64_t signalled_ = 0;
  std::uint64_t completed_ = 0;
  // Counts of those that take a receive buffer.
  std::uint64_t sends_ = 0;
  std::uint64_t sends_completed_ = 0;
  std::uint64_t receives_ = 0;
  std::uint64_t written_at_check_ = 0;
  Time next_check_ = never;  // For credit that is going unused.
  Phase phase_ = Phase::open;
  Time next_step_{};                      // Of a resume.
  std::optional<std::uint64_t> emptied_;  // The transport's count once the flush had had its time.
  std::optional<ResumeMessage> theirs_;
  bool peer_ready_ = false;
  bool connected_ = false;
  bool confirmation_wanted_ = false;
  bool lacked_packet_ = false;
};

}  // namespace sennit::detail::verbs

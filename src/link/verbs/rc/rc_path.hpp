#pragma once

#include "link/verbs/rc/fetcher.hpp"
#include "link/verbs/rc/rc_credit.hpp"
#include "link/verbs/rc/runner.hpp"

namespace sennit::detail::verbs {

/// A stream over one reliable queue pair. A packet is all stream: its credit goes in the immediate data.
class RcPath final : public nic::Path, RcPair::Handler {
 public:
  static Result<std::unique_ptr<nic::Path>> create(Owner& owner, RcCarrier& carrier);
  RcPath(Owner& owner, RcCarrier& carrier);
  ~RcPath() override;

  [[nodiscard]] nic::Card card() const override;
  Status connect(Bytes card) override;
  [[nodiscard]] std::size_t room() const override {
    return packets_allowed() * carrier_.packets.packet_size();
  }
  std::size_t write(std::span<const Bytes> pieces) override;
  void seek_confirmation() override;
  Time tend() override;
  void on_note(Bytes note) override;
  [[nodiscard]] bool waiting() const override { return completed_ < posted_ || runner_.waiting(); }

  std::unique_ptr<Loan> lend(Bytes bytes) override { return carrier_.loans.lend(bytes); }
  std::unique_ptr<Fetch> fetch(const RemoteBuffer& from, MutableBytes into, std::uint64_t transfer) override {
    return fetcher_.fetch(from, into, transfer);
  }
  bool open(MutableBytes memory, const Terms& terms, std::unique_ptr<Opening>& opening) override;
  bool run(const Errand& errand) override { return health() && runner_.run(errand); }
  void report(Sink& sink, Peer peer) override;

 private:
  /// A place in the send queue.
  struct Slot {
    nic::Packet packet;     ///< If the NIC still needs it.
    std::uint64_t written;  ///< Of the stream, up to and with this.
  };
  /// What the NIC may use until its queue pair is no more.
  struct Queue final : RcCarrier::Remains {
    explicit Queue(RcCarrier& its) : carrier(its), credit(its.credit_pool) { ++carrier.connections; }
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    ~Queue() override { --carrier.connections; }

    RcCarrier& carrier;
    RcCredit credit;
    std::array<Slot, RcCarrier::send_depth> slots{};
    std::unique_ptr<RcPair> pair;
  };
  class Chain;

  void on_completion(const ibv_wc& done, Bytes bytes) override;
  [[nodiscard]] std::size_t free_slots() const;
  [[nodiscard]] std::size_t packets_allowed() const;
  Time tend_credit();
  void send_empty(std::uint32_t word);

  RcCarrier& carrier_;
  std::unique_ptr<Queue> queue_;
  Fetcher fetcher_{carrier_, owner_};
  Runner runner_{carrier_, *this, owner_};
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

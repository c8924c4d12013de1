#pragma once

#include "base/list.hpp"
#include "link/verbs/rc/rc.hpp"

namespace sennit::detail::verbs {

/// A queue pair that carries RDMA reads: a path's own, or a rail's.
class ReadLane {
 public:
  explicit ReadLane(RcTransport& its) : transport(its) {}

  [[nodiscard]] virtual bool takes_read() const = 0;
  /// They end in order, each with RdmaReader::on_part(), unless RdmaReader::remove() comes first.
  virtual void post_read(ibv_send_wr& work) = 0;
  /// Ends the lane with RdmaReader::remove(), once the NIC writes nothing more for it.
  virtual void break_off(const char* why) = 0;

  RcTransport& transport;
  RcAddress peer{};

 protected:
  ~ReadLane() = default;
};

/// Reads one peer's pinned buffers straight into the user's. Each lane takes the next part when it has room,
/// so unequal ones need no weights. A read that fails is left to the engine, which asks for slices instead.
class RdmaReader {
 public:
  explicit RdmaReader(Path::Owner& owner) : owner_(owner) {}

  /// The first is the path's own, without which nothing is read. These two throw std::bad_alloc.
  void add(ReadLane& lane);
  std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, const ReadTarget& into,
                                       std::uint64_t transfer);
  void remove(const ReadLane& pair);
  void on_part(const ReadLane& pair);
  /// Posts what is waiting, and breaks off lanes that have stalled. Returns when it is next needed.
  Time advance();
  void report(Sink& sink, Peer peer);

 private:
  struct Read final : RdmaRead, ListNode<Read> {
    enum class Stage : std::uint8_t { keys, bytes, guard, ended };

    ~Read() override {
      if (reader != nullptr) reader->cancel(*this);
    }

    RdmaReader* reader = nullptr;  ///< Until it has been reported.
    RemoteBuffer from;
    ReadTarget into;
    std::uint64_t transfer = 0;
    Loans::Registrations registrations;           ///< By this side's ports.
    std::array<std::uint32_t, max_ports> keys{};  ///< By the peer's.
    Stage stage = Stage::bytes;                   ///< What is to be posted next.
    std::size_t range = 0;
    std::uint64_t within = 0;
    std::size_t flying = 0;
    bool failed = false;
  };
  struct Part {
    Read* read;
    std::uint32_t size;  ///< 0 for the Loan.
  };
  struct Lane {
    Part& part(std::uint64_t number) { return parts[number % parts.size()]; }

    ReadLane* pair;
    std::array<Part, RcTransport::read_depth> parts{};
    std::uint64_t posted = 0;
    std::uint64_t ended = 0;
    std::uint64_t ended_when_seen = 0;
    std::size_t bytes = 0;  ///< In flight.
    Time stalled_at = never;
  };

  Lane* find(const ReadLane& pair);
  Lane* choose_lane(const Read& read, bool for_loan);
  bool post_next(Read& read);
  void post_waiting();
  static void post(Lane& lane, Part part, ibv_sge into, std::uint64_t address, std::uint32_t key);
  void finish_if_done(Read& read);
  void cancel(Read& read);

  Path::Owner& owner_;
  std::vector<Lane> lanes_;
  List<Read> reads_;
  List<Read> finished_;
  Packet loans_;  // One for each place in the first lane.
};

}  // namespace sennit::detail::verbs

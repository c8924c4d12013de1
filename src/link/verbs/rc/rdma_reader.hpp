#pragma once

#include "base/list.hpp"
#include "link/verbs/rc/side_pair.hpp"

namespace sennit::detail::verbs {

/// Reads one peer's pinned buffers straight into the user's.
class RdmaReader final : RcPair::Handler {
 public:
  RdmaReader(RcTransport& transport, Path::Owner& owner)
      : transport_(transport), owner_(owner), pair_(transport, owner, SidePair::Lane::reads) {}
  ~RdmaReader() = default;

  std::unique_ptr<RdmaRead> start_read(const RemoteBuffer& from, MutableBytes into, std::uint64_t transfer);
  void on_control(Bytes message);
  /// Gives up reads that have stalled. Returns when it is next needed.
  Time advance();
  void report(Sink& sink, Peer peer);

 private:
  struct Read final : RdmaRead, ListNode<Read> {
    Read(RdmaReader& owner, const RemoteBuffer& source, std::uint64_t name, Owned<ibv_mr> registered)
        : reader(owner), from(source), transfer(name), into(std::move(registered)) {}
    ~Read() override { reader.cancel(*this); }

    RdmaReader& reader;
    RemoteBuffer from;
    std::uint64_t transfer;
    Owned<ibv_mr> into;
    List<Read>* list = nullptr;
    std::uint64_t asked = 0;      ///< Bytes.
    std::uint64_t last_work = 0;  ///< The number of the work request for its guard.
    bool whole = false;
  };

  static void move(Read& read, List<Read>* to);
  void on_completion(const ibv_wc& done, Bytes bytes) override;
  void post_waiting() noexcept;
  Status post(Read& read);
  void finish(Read& read, bool whole);
  void give_up();
  void cancel(Read& read);

  RcTransport& transport_;
  Path::Owner& owner_;
  std::uint64_t completed_when_seen_ = 0;
  Time stalled_at_ = never;
  List<Read> waiting_;  // Not all posted yet.
  List<Read> flying_;
  List<Read> finished_;
  Packet guards_;  // A word for each place in the send queue.
  SidePair pair_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace sennit::detail::verbs

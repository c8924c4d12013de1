#pragma once

#include "base/list.hpp"
#include "link/verbs/rc/side_pair.hpp"

namespace sennit::detail::verbs {

/// Reads one peer's loans straight into the user's buffers.
class Fetcher final : RcPair::Handler {
 public:
  Fetcher(RcCarrier& carrier, nic::Path::Owner& owner)
      : carrier_(carrier), owner_(owner), pair_(carrier, owner, SidePair::Lane::fetches) {}
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher() = default;

  std::unique_ptr<Fetch> fetch(const RemoteBuffer& from, MutableBytes into, std::uint64_t transfer);
  void on_note(Bytes note);
  /// Gives up reads that have stalled. Returns when it is next needed.
  Time tend();
  void report(Sink& sink, Peer peer);

 private:
  struct Read final : Fetch, ListNode<Read> {
    Read(Fetcher& owner, const RemoteBuffer& source, std::uint64_t name, Owned<ibv_mr> registered)
        : fetcher(owner), from(source), transfer(name), into(std::move(registered)) {}
    Read(const Read&) = delete;
    Read& operator=(const Read&) = delete;
    ~Read() override { fetcher.cancel(*this); }

    Fetcher& fetcher;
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
  void advance() noexcept;
  Status post(Read& read);
  void finish(Read& read, bool whole);
  void give_up();
  void cancel(Read& read);

  RcCarrier& carrier_;
  nic::Path::Owner& owner_;
  std::uint64_t completed_when_seen_ = 0;
  Time stalled_at_ = never;
  List<Read> waiting_;  // Not all posted yet.
  List<Read> flying_;
  List<Read> finished_;
  nic::Packet guards_;  // A word for each place in the send queue.
  SidePair pair_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace sennit::detail::verbs

#pragma once

#include <list>

#include "collective/alarm.hpp"
#include "collective/board.hpp"

namespace sennit::detail {

/// One member's side of a group: its collectives that have not ended, in order, and whether it is broken.
class GroupState final : private Continuation {
 public:
  /// These throw std::bad_alloc, and have then had no effect.
  GroupState(Engine& engine, std::uint64_t id, std::vector<Peer> members, Rank me, std::size_t& boards);
  /// One of these two comes first. The second makes the group one of those members that live.
  void settle();
  void post_agreement(const CollectiveOptions& options, std::uint64_t* flags);
  Status post(const Collective& what, const CollectiveOptions& options);

  GroupState(const GroupState&) = delete;
  GroupState& operator=(const GroupState&) = delete;
  ~GroupState() { engine_.cancel(*this); }

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const std::vector<Peer>& members() const { return members_; }
  [[nodiscard]] Rank me() const { return topology_.me(); }
  /// A failure while it is not known who the members are.
  [[nodiscard]] Status check_settled() const;

  /// Returns whether a collective had that context.
  bool cancel(void* context);
  /// Breaks the group, for all its members, unless it is broken.
  void abandon() noexcept;
  /// Before it is destroyed: cancels what has not ended, and leaves no member waiting for this one.
  void leave() noexcept;
  /// The same without a word, since the members will see the endpoint go.
  void close() noexcept;

  /// Returns when it is next needed.
  Time tick(Time now);

 private:
  /// A collective that has been posted. Once it has ended, it is kept in case the same is posted again.
  struct Posted {
    Collective what;
    bool reusable = false;
    bool suits_board = false;
    Schedule schedule;
    std::uint32_t signature = 0;
    std::unique_ptr<Agreement> agreement;
    std::uint64_t* flags = nullptr;
    Reporting reporting;
    Time deadline = never;
    Errc own_end = Errc::ok;  ///< Set if it is the one that was cancelled.
  };
  using Queue = std::list<Posted>;

  bool on_end(const Completion& done) noexcept override { return executor_.on_end(done) && !running_; }
  void resume() noexcept override;
  Topology topology_of(const std::vector<Peer>& members, Rank me) const;
  [[nodiscard]] Status refusal() const;
  Status plan_anew(const Collective& what);
  void start(Queue::iterator posted, const CollectiveOptions& options);
  bool advance(Posted& posted);
  void adopt(const Agreement& agreement, std::uint64_t* flags);
  void end_first(Breakage how);

  void break_here(Breakage why) noexcept;

  Engine& engine_;
  std::uint64_t id_;
  std::vector<Peer> members_;
  Topology topology_;
  Executor executor_{engine_, *this, id_, members_};
  Board board_;
  Queue queue_;
  Queue spares_;  // The latest first.

  bool running_ = false;
  bool settled_ = false;
  Breakage broken_;
  Alarm alarm_{engine_, *this, id_, members_, topology_};
};

}  // namespace sennit::detail

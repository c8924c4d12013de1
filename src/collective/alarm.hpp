#pragma once

#include "collective/executor.hpp"

namespace sennit::detail {

/// Makes sure that when a group breaks at one member, it breaks at all.
///
/// Whoever finds the failure sends a notice to every member. One that gets a notice sends its own only if the
/// sender then goes, or if it cannot stay to see whether it does.
class Alarm final : private Continuation {
 public:
  Alarm(Engine& engine, Continuation& owner, std::uint64_t id, const std::vector<Peer>& members,
        const Topology& topology)
      : engine_(engine), owner_(owner), id_(id), members_(members), topology_(topology) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() { engine_.cancel(*this); }

  /// From now on, the owner is resumed when a notice has come. Not during a shrink, which must outlast what
  /// happens to the new group at the members that have finished theirs. Throws std::bad_alloc.
  void listen();
  [[nodiscard]] Breakage heard() const { return heard_; }
  /// Tells the others, unless that has been done. `why` is what they are to report.
  void raise(Breakage why) noexcept;
  /// Sends the notices for which there were no resources. Returns whether some are still left.
  bool retry() noexcept;

 private:
  bool on_end(const Completion& done) noexcept override;
  void resume() noexcept override;

  Engine& engine_;
  Continuation& owner_;
  std::uint64_t id_;
  const std::vector<Peer>& members_;
  const Topology& topology_;
  Breakage heard_;
  Peer sender_ = any_peer;  // Of the notice, until it is being watched.
  bool listening_ = false;
  bool raised_ = false;
  std::uint32_t notice_ = 0;  // A rank and a status.
  std::size_t told_ = 0;
};

}  // namespace sennit::detail

#pragma once

#include "collective/agreement.hpp"
#include "collective/schedule.hpp"
#include "engine/engine.hpp"

namespace sennit::detail {

/// Why a group is broken.
struct Breakage {
  Errc status = Errc::ok;
  Peer peer = any_peer;  ///< The member that is the cause.

  explicit operator bool() const { return status != Errc::ok; }
};

/// Does a group's schedules and agreements, one at a time, as messages of the engine's.
///
/// Every member posts a pair's messages in the same order, so the group's id is all the tag that they need.
class Executor {
 public:
  /// The ends of its messages go to `next`, which passes them to on_end().
  Executor(Engine& engine, Continuation& next, std::uint64_t id, const std::vector<Peer>& members)
      : engine_(engine), next_(next), id_(id), members_(members) {}

  /// These do what they can without waiting, and return whether all is done. They are called again, with the
  /// same arguments, when on_end() says so. They throw std::bad_alloc.
  bool advance(const Schedule& schedule, std::uint32_t signature);
  bool advance(Agreement& agreement);
  bool on_end(const Completion& done);

  [[nodiscard]] Breakage failure() const { return failure_; }

 private:
  [[nodiscard]] Engine::Internal with(Rank member) const {
    return {Space::collective, members_[member], id_, &next_};
  }
  void perform(const Step& step);
  void send(Rank to, Bytes bytes, Level level);
  void fail(Errc status, Peer peer);
  [[nodiscard]] bool is_idle();
  static void combine_part(void* state, std::size_t offset, const void* from, std::size_t size);

  Engine& engine_;
  Continuation& next_;
  std::uint64_t id_;
  const std::vector<Peer>& members_;

  const Schedule* schedule_ = nullptr;
  Agreement* agreement_ = nullptr;
  std::uint32_t signature_ = 0;
  std::size_t position_ = 0;  // The next step, or 1 in a round of an agreement.
  std::size_t pending_ = 0;
  std::size_t bytes_due_ = 0;
  Peer last_sender_ = any_peer;
  Breakage failure_;
  /// A member that has cancelled a transfer, since the group is broken there. A notice will give the cause.
  Peer quitter_ = any_peer;
  bool watching_quitter_ = false;

  const Step* combining_ = nullptr;
  std::array<std::byte, max_element_size> split_element_{};  // A part of a message can end within one.
};

}  // namespace sennit::detail

#pragma once

#include "collective/topology.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

inline bool is_departure(Errc status) {
  return status == Errc::peer_died || status == Errc::peer_closed || status == Errc::peer_unreachable ||
         status == Errc::protocol_error;
}

/// Brings the members that live to agree on who they are: flooding consensus, with early stopping.
///
/// In each round every member trades ballots with all that it heard in the last. Those that it misses in the
/// first are absent, and later rounds spread that. One that hears the same members twice running knows all
/// that any does: it marks its next ballot as its last, and so does whoever gets that one.
class Agreement {
 public:
  /// Throws std::bad_alloc.
  Agreement(std::size_t members, Rank me, std::uint64_t flags);

  [[nodiscard]] bool decided() const { return decided_; }
  /// Those with whom to trade in this round.
  [[nodiscard]] std::span<const Rank> partners() const { return partners_; }
  [[nodiscard]] Bytes ballot() const { return std::as_bytes(std::span(own_)); }
  [[nodiscard]] MutableBytes room_for(Rank partner) {
    return std::as_writable_bytes(std::span(theirs_).subspan(partner * own_.size(), own_.size()));
  }
  /// `room` came from room_for().
  void note_heard(const std::byte* room);
  /// All of the round's sends and receives have ended.
  void end_round();

  [[nodiscard]] bool is_absent(Rank rank) const {
    return (own_[first_absent + rank / 64] >> rank % 64 & 1) != 0;
  }
  [[nodiscard]] std::uint64_t flags() const { return own_[flags_word]; }

 private:
  // A ballot's words. Ballots are merged by bitwise or.
  static constexpr std::size_t last_word = 0;
  static constexpr std::size_t flags_word = 1;
  static constexpr std::size_t first_absent = 2;

  std::vector<std::uint64_t> own_;
  std::vector<std::uint64_t> theirs_;
  std::vector<Rank> partners_;
  std::vector<bool> heard_;
  bool first_round_ = true;
  bool decided_ = false;
};

}  // namespace sennit::detail

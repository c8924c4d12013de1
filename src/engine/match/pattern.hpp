#pragma once

#include <cstdint>

#include "sennit/operation.hpp"

namespace sennit::detail {

/// Messages match only receives of their own space. The last three are the collectives', and no message is in
/// the last.
enum class Space : std::uint8_t { untagged, tagged, collective, notice, board };
inline constexpr std::array all_spaces{Space::tagged, Space::untagged, Space::collective, Space::notice,
                                       Space::board};
/// Nobody waits for a notice.
inline constexpr std::array awaited_spaces{Space::tagged, Space::untagged, Space::collective, Space::board};

inline Space space_of(Tag tag) { return tag.tagged() ? Space::tagged : Space::untagged; }
inline bool is_internal(Space space) { return space >= Space::collective; }

/// The part of a message that matching looks at.
struct MatchKey {
  std::uint64_t tag = 0;
  Peer peer = any_peer;

  friend bool operator==(const MatchKey&, const MatchKey&) = default;
};

/// What patterns must share to be kept in one hash table. MPI's receives nearly all ignore some bits, but
/// they come in few shapes.
struct MatchShape {
  std::uint64_t ignore = 0;
  bool any_source = false;

  /// `key` without the parts that this shape ignores.
  [[nodiscard]] MatchKey reduce(MatchKey key) const {
    return {key.tag & ~ignore, any_source ? any_peer : key.peer};
  }

  friend bool operator==(const MatchShape&, const MatchShape&) = default;
};

/// The messages that a receive accepts.
struct Pattern {
  MatchKey key;
  std::uint64_t ignore = 0;

  [[nodiscard]] bool admits(Peer peer) const { return key.peer == peer || key.peer == any_peer; }
  [[nodiscard]] bool matches(MatchKey message) const {
    return ((key.tag ^ message.tag) & ~ignore) == 0 && admits(message.peer);
  }
  [[nodiscard]] MatchShape shape() const { return {ignore, key.peer == any_peer}; }
};

/// Entries that are compared one by one before a queue turns to its hash tables.
inline constexpr int direct_scan_length = 8;
/// Hash tables per queue. Further shapes are searched linearly.
inline constexpr std::size_t max_match_shapes = 8;

}  // namespace sennit::detail

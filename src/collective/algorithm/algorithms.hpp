#pragma once

// Each of these adds one member's part to a schedule, and ends with a wait. Which algorithm is taken depends
// only on what all the members know alike. They throw std::bad_alloc.

#include <algorithm>
#include <bit>
#include <functional>

#include "collective/schedule.hpp"

namespace sennit::detail::algorithm {

/// Where each member's block lies in a buffer.
struct Blocks {
  std::span<const Block> listed{};
  std::size_t each = 0;  ///< Unless they are listed.
  /// Set at every member, whether or not it has the list.
  bool varying = false;

  [[nodiscard]] Block of(Rank rank) const { return varying ? listed[rank] : Block{rank * each, each}; }
};

template <typename Span>
Span part(Span whole, Block block) {
  return block.size == 0 ? Span() : whole.subspan(block.offset, block.size);
}

/// The block of the team's member with that index.
using BlockAt = std::function<Block(std::size_t)>;

inline BlockAt by_rank(Team team, const Blocks& blocks) {
  return [=](std::size_t index) { return blocks.of(team.ranks[index]); };
}
/// Cuts `size` bytes into shares of whole elements, as equal as can be.
inline BlockAt shares_of(std::size_t size, std::size_t element, std::size_t members) {
  const auto start = [=, count = size / element](std::size_t index) {
    return (count / members * index + std::min(index, count % members)) * element;
  };
  return [=](std::size_t index) { return Block{start(index), start(index + 1) - start(index)}; };
}

inline bool overlap(Bytes one, Bytes other) {
  return !one.empty() && !other.empty() && std::less()(one.data(), other.data() + other.size()) &&
         std::less()(other.data(), one.data() + one.size());
}

/// A ring takes a round for each member, so it needs shares of at least this size to be the better choice.
inline constexpr std::size_t least_ring_share = 32 << 10;

/// A member's place in a binomial tree. It has the members from `place` to `place + reach` below it.
struct Tree {
  Tree(Team whose, std::size_t root)
      : team(whose),
        place(team.before(root)),
        reach(place == 0 ? std::bit_ceil(team.size()) : place & -place) {}

  [[nodiscard]] Rank parent() const { return team.ranks[team.before(reach)]; }
  [[nodiscard]] Rank child(std::size_t distance) const { return team.ranks[team.after(distance)]; }
  /// The size of the subtree of the child at that distance, a power of two under `reach`. It may be 0.
  [[nodiscard]] std::size_t below(std::size_t distance) const {
    return std::min(distance, team.size() - std::min(team.size(), place + distance));
  }
  [[nodiscard]] std::size_t size() const { return std::min(reach, team.size() - place); }

  Team team;
  std::size_t place;
  std::size_t reach;
};

void barrier(Schedule& schedule, const Topology& topology);
/// `root` is an index into the team.
void broadcast(Schedule& schedule, Team team, std::size_t root, MutableBytes buffer);
void gather(Schedule& schedule, Team team, std::size_t root, Bytes source, MutableBytes result,
            const Blocks& blocks);
void scatter(Schedule& schedule, Team team, std::size_t root, Bytes source, const Blocks& blocks,
             MutableBytes result);
void all_gather(Schedule& schedule, Team team, Bytes source, MutableBytes result, const Blocks& blocks);
void all_to_all(Schedule& schedule, Team team, Bytes source, const Blocks& sent, MutableBytes result,
                const Blocks& received);
void reduce_scatter(Schedule& schedule, const Topology& topology, Bytes source, const Blocks& blocks,
                    MutableBytes result);

// In these, `source` is `result` or does not overlap it.

/// Other members than the root may give a `result` to use as work space.
void reduce(Schedule& schedule, Team team, std::size_t root, Bytes source, MutableBytes result);
void all_reduce(Schedule& schedule, const Topology& topology, Bytes source, MutableBytes result);
void scan(Schedule& schedule, const Topology& topology, Bytes source, MutableBytes result, bool exclusive);

// Parts that several of them use.

/// Each member has its own block in `all`, and gets the others'.
void ring_all_gather(Schedule& schedule, Team team, MutableBytes all, const BlockAt& block);
/// Leaves the member's own block, reduced, in the room for it. The rooms for neighbouring indices are in use
/// at the same time.
void ring_reduce_scatter(Schedule& schedule, Team team, Bytes source, const BlockAt& block,
                         const std::function<std::byte*(std::size_t)>& room);
/// The same with two rooms of its own. Returns the member's block.
Bytes ring_reduce_scatter(Schedule& schedule, Team team, Bytes source, const BlockAt& block,
                          std::byte* result);

}  // namespace sennit::detail::algorithm

#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {
namespace {

using Own = Schedule::Own;
/// What is done to a member's share between the reduce-scatter and the all-gather.
using Between = std::function<void(MutableBytes)>;

constexpr std::size_t most_doubled = 16 << 10;
// Two members move as many bytes by doubling as by halving, in one round and not two.
constexpr std::size_t most_doubled_by_two = 128 << 10;
// On one host, a long reduction goes in parts, so that each is passed on while it is still in the cache.
constexpr std::size_t share_in_cache = 128 << 10;

/// A power of two of a team's members. The first few each stand for their neighbour too.
struct Cube {
  explicit Cube(Team whose)
      : team(whose),
        size(std::bit_floor(team.size())),
        pairs(team.size() - size),
        me(team.me < 2 * pairs ? team.me / 2 : team.me - pairs) {}

  [[nodiscard]] Rank partner(std::size_t bit) const {
    const std::size_t index = me ^ bit;
    return team.ranks[index < pairs ? 2 * index : index + pairs];
  }
  /// The lower of two members has the left operand, so both get the same bits.
  [[nodiscard]] Own side(std::size_t bit) const { return (me & bit) == 0 ? Own::left : Own::right; }

  Team team;
  std::size_t size;
  std::size_t pairs;
  std::size_t me;
};

template <typename Inner>
void on_a_cube(Schedule& schedule, Team team, Bytes source, MutableBytes result, Inner inner) {
  const Cube cube(team);
  if (team.me >= 2 * cube.pairs) return inner(cube, source);
  const Rank neighbour = team.ranks[team.me ^ 1];
  if (team.me % 2 == 1) {
    schedule.send(neighbour, source);
    if (source.data() == result.data()) schedule.wait();
    schedule.receive(neighbour, result);
  } else {
    schedule.receive_combined(neighbour, result, source.data(), Own::left);
    inner(cube, result);
    schedule.send(neighbour, result);
  }
  schedule.wait();
}

void by_doubling(Schedule& schedule, Team team, Bytes source, MutableBytes result) {
  on_a_cube(schedule, team, source, result, [&](const Cube& cube, Bytes values) {
    for (std::size_t bit = 1; bit < cube.size; bit *= 2, values = result)
      schedule.trade_combined(cube.partner(bit), result, values.data(), cube.side(bit));
    schedule.copy(result.data(), values);
  });
}

/// Rabenseifner's: each of a pair reduces one half, and they trade the results.
void by_halving(Schedule& schedule, const Cube& cube, std::size_t bit, Bytes source, MutableBytes result,
                const Between& between) {
  if (bit == cube.size) {
    schedule.copy(result.data(), source);
    return between ? between(result) : void();
  }
  const BlockAt half = shares_of(source.size(), schedule.element_size(), 2);
  const Block own = half(cube.side(bit) == Own::left ? 0 : 1);
  const Block theirs = half(cube.side(bit) == Own::left ? 1 : 0);
  schedule.send(cube.partner(bit), part(source, theirs));
  schedule.receive_combined(cube.partner(bit), part(result, own), part(source, own).data(), cube.side(bit));
  by_halving(schedule, cube, 2 * bit, part(result, own), part(result, own), between);
  schedule.send(cube.partner(bit), part(result, own));
  schedule.receive(cube.partner(bit), part(result, theirs));
  schedule.wait();
}

void by_shares(Schedule& schedule, Team team, Bytes source, MutableBytes result,
               const Between& between = {}) {
  // Pairing off the members past a power of two would move all their bytes twice more.
  if (std::has_single_bit(team.size()) || source.size() / team.size() < least_ring_share) {
    return on_a_cube(schedule, team, source, result, [&](const Cube& cube, Bytes values) {
      by_halving(schedule, cube, 1, values, result, between);
    });
  }
  const BlockAt share = shares_of(source.size(), schedule.element_size(), team.size());
  ring_reduce_scatter(schedule, team, source, share,
                      [&](std::size_t index) { return part(result, share(index)).data(); });
  if (between) between(part(result, share(team.me)));
  ring_all_gather(schedule, team, result, share);
}

void within(Schedule& schedule, Team team, Bytes source, MutableBytes result) {
  const bool doubled = source.size() <= (team.size() == 2 ? most_doubled_by_two : most_doubled);
  doubled ? by_doubling(schedule, team, source, result) : by_shares(schedule, team, source, result);
}

}  // namespace

void all_reduce(Schedule& schedule, const Topology& topology, Bytes source, MutableBytes result) {
  if (topology.one_host()) {
    const std::size_t longest = share_in_cache * topology.size();
    for (std::size_t at = 0; at < source.size(); at += longest) {
      const Block next{at, std::min(longest, source.size() - at)};
      within(schedule, topology.all(), part(source, next), part(result, next));
    }
  } else if (topology.two_levels() && source.size() <= most_doubled) {
    reduce(schedule, topology.local(), 0, source, result);
    if (topology.local().me == 0) within(schedule, topology.across(), result, result);
    broadcast(schedule, topology.local(), 0, result);
  } else if (topology.two_levels() && topology.even()) {
    by_shares(schedule, topology.local(), source, result,
              [&](MutableBytes share) { within(schedule, topology.across(), share, share); });
  } else {
    within(schedule, topology.all(), source, result);
  }
}

}  // namespace sennit::detail::algorithm

#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {
namespace {

/// Bruck's: a member holds its own block and those after it, and twice as many after each round.
void by_bruck(Schedule& schedule, Team team, Bytes source, MutableBytes result, const BlockAt& block) {
  std::vector<std::size_t> starts(team.size() + 1);
  for (std::size_t i = 0; i < team.size(); ++i) starts[i + 1] = starts[i] + block(team.after(i)).size;
  const MutableBytes held = schedule.scratch(starts.back());
  const auto run = [&](std::size_t first, std::size_t count) {
    return held.subspan(starts[first], starts[first + count] - starts[first]);
  };
  schedule.copy(held.data(), source);
  for (std::size_t distance = 1; distance < team.size(); distance *= 2) {
    const std::size_t count = std::min(distance, team.size() - distance);
    schedule.send(team.ranks[team.before(distance)], run(0, count));
    schedule.receive(team.ranks[team.after(distance)], run(distance, count));
    schedule.wait();
  }
  for (std::size_t i = 0; i < team.size(); ++i)
    schedule.copy(part(result, block(team.after(i))).data(), run(i, 1));
}

}  // namespace

void ring_all_gather(Schedule& schedule, Team team, MutableBytes all, const BlockAt& block) {
  for (std::size_t round = 0; round + 1 < team.size(); ++round) {
    schedule.send(team.ranks[team.after(1)], part(all, block(team.before(round))));
    schedule.receive(team.ranks[team.before(1)], part(all, block(team.before(round + 1))));
    schedule.wait();
  }
}

void all_gather(Schedule& schedule, Team team, Bytes source, MutableBytes result, const Blocks& blocks) {
  const BlockAt block = by_rank(team, blocks);
  std::size_t total = 0;
  for (std::size_t i = 0; i < team.size(); ++i) total += block(i).size;
  // Bruck's copies everything once more, so a ring pays sooner here than in a reduction.
  if (team.size() > 3 && total / team.size() < least_ring_share / 8)
    return by_bruck(schedule, team, source, result, block);
  schedule.copy(part(result, block(team.me)).data(), source);
  ring_all_gather(schedule, team, result, block);
}

}  // namespace sennit::detail::algorithm

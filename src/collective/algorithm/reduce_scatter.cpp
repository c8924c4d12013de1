#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {

void ring_reduce_scatter(Schedule& schedule, Team team, Bytes source, const BlockAt& block,
                         const std::function<std::byte*(std::size_t)>& room) {
  Bytes partial = part(source, block(team.before(1)));
  for (std::size_t distance = 2; distance <= team.size(); ++distance) {
    const Bytes own = part(source, block(team.before(distance)));
    const MutableBytes next(room(team.before(distance)), own.size());
    schedule.send(team.ranks[team.after(1)], partial);
    schedule.receive_combined(team.ranks[team.before(1)], next, own.data(), Schedule::Own::right);
    partial = next;
  }
  if (team.size() == 1) schedule.copy(room(0), partial);
}

Bytes ring_reduce_scatter(Schedule& schedule, Team team, Bytes source, const BlockAt& block,
                          std::byte* result) {
  std::size_t longest = 0;
  for (std::size_t i = 0; i < team.size(); ++i) longest = std::max(longest, block(i).size);
  std::array<std::byte*, 2> rooms{};
  const auto room = [&](std::size_t index) {
    if (index == team.me && result != nullptr) return result;
    std::byte*& chosen = rooms[(index + team.size() - team.me) % team.size() % 2];
    return chosen != nullptr ? chosen : chosen = schedule.scratch(longest).data();
  };
  ring_reduce_scatter(schedule, team, source, block, room);
  return {room(team.me), block(team.me).size};
}

void reduce_scatter(Schedule& schedule, const Topology& topology, Bytes source, const Blocks& blocks,
                    MutableBytes result) {
  const Team team = topology.all();
  const BlockAt block = by_rank(team, blocks);
  std::size_t total = 0;
  std::size_t before_own = 0;
  for (std::size_t i = 0; i < team.size(); ++i) {
    if (i == team.me) before_own = total;
    total += block(i).size;
  }
  if (team.size() <= 3 || total / team.size() >= least_ring_share / 8) {
    std::byte* const direct = overlap(source, result) ? nullptr : result.data();
    return schedule.copy(result.data(), ring_reduce_scatter(schedule, team, source, block, direct));
  }
  const MutableBytes all = schedule.scratch(total);
  for (std::size_t i = 0, at = 0; i < team.size(); at += block(i++).size)
    schedule.copy(all.data() + at, part(source, block(i)));
  all_reduce(schedule, topology, all, all);
  schedule.copy(result.data(), all.subspan(before_own, result.size()));
}

}  // namespace sennit::detail::algorithm

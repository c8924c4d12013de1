#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {

void reduce(Schedule& schedule, Team team, std::size_t root, Bytes source, MutableBytes result) {
  if (team.size() > 2 && source.size() / team.size() >= least_ring_share) {
    const BlockAt share = shares_of(source.size(), schedule.element_size(), team.size());
    std::byte* const room = team.me == root ? part(result, share(root)).data() : nullptr;
    const Bytes own = ring_reduce_scatter(schedule, team, source, share, room);
    if (team.me != root) schedule.send(team.ranks[root], own);
    for (std::size_t i = 0; team.me == root && i < team.size(); ++i) {
      if (i != root) schedule.receive(team.ranks[i], part(result, share(i)));
    }
    return schedule.wait();
  }
  const Tree tree(team, root);
  if (tree.size() > 1 && result.empty()) result = schedule.scratch(source.size());
  for (std::size_t distance = 1; distance < tree.size(); distance *= 2) {
    schedule.receive_combined(tree.child(distance), result, source.data(), Schedule::Own::left);
    source = result;
  }
  team.me == root ? schedule.copy(result.data(), source) : schedule.send(tree.parent(), source);
  schedule.wait();
}

}  // namespace sennit::detail::algorithm

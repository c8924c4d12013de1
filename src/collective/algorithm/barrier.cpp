#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {
namespace {

/// In each round a member hears, through one other, of twice as many.
void disseminate(Schedule& schedule, Team team) {
  for (std::size_t distance = 1; distance < team.size(); distance *= 2) {
    schedule.signal(team.ranks[team.after(distance)]);
    schedule.await(team.ranks[team.before(distance)]);
    schedule.wait();
  }
}

}  // namespace

void barrier(Schedule& schedule, const Topology& topology) {
  if (!topology.two_levels()) return disseminate(schedule, topology.all());
  const Tree tree(topology.local(), 0);
  for (std::size_t distance = 1; distance < tree.size(); distance *= 2) schedule.await(tree.child(distance));
  schedule.wait();
  if (tree.place == 0) {
    disseminate(schedule, topology.across());
  } else {
    schedule.signal(tree.parent());
    schedule.await(tree.parent());
    schedule.wait();
  }
  for (std::size_t distance = tree.reach / 2; distance > 0; distance /= 2) {
    if (tree.below(distance) > 0) schedule.signal(tree.child(distance));
  }
  schedule.wait();
}

}  // namespace sennit::detail::algorithm

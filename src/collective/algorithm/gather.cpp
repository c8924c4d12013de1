#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {
namespace {

/// Short blocks go by a tree, so that the root has few connections. Only it knows the sizes of varying ones.
bool suits_a_tree(Team team, const Blocks& blocks, std::size_t own_size) {
  return !blocks.varying && team.size() > 8 && own_size <= 1024;
}

}  // namespace

void gather(Schedule& schedule, Team team, std::size_t root, Bytes source, MutableBytes result,
            const Blocks& blocks) {
  const std::size_t each = source.size();
  if (suits_a_tree(team, blocks, each)) {
    const Tree tree(team, root);
    const MutableBytes held = schedule.scratch(tree.size() * each);
    schedule.copy(held.data(), source);
    for (std::size_t distance = 1; distance < tree.size(); distance *= 2)
      schedule.receive(tree.child(distance), held.subspan(distance * each, tree.below(distance) * each));
    schedule.wait();
    if (team.me != root) schedule.send(tree.parent(), held);
    for (std::size_t place = 0; team.me == root && place < team.size(); ++place)
      schedule.copy(part(result, blocks.of(tree.child(place))).data(), held.subspan(place * each, each));
  } else if (team.me == root) {
    schedule.copy(part(result, blocks.of(team.ranks[root])).data(), source);
    for (const Rank rank : team.ranks) {
      if (rank != team.ranks[root]) schedule.receive(rank, part(result, blocks.of(rank)));
    }
  } else {
    schedule.send(team.ranks[root], source);
  }
  schedule.wait();
}

void scatter(Schedule& schedule, Team team, std::size_t root, Bytes source, const Blocks& blocks,
             MutableBytes result) {
  const std::size_t each = result.size();
  if (suits_a_tree(team, blocks, each)) {
    const Tree tree(team, root);
    const MutableBytes held = schedule.scratch(tree.size() * each);
    for (std::size_t place = 0; team.me == root && place < team.size(); ++place)
      schedule.copy(held.data() + place * each, part(source, blocks.of(tree.child(place))));
    if (team.me != root) schedule.receive(tree.parent(), held);
    schedule.wait();
    for (std::size_t distance = tree.reach / 2; distance > 0; distance /= 2) {
      if (const std::size_t members = tree.below(distance))
        schedule.send(tree.child(distance), held.subspan(distance * each, members * each));
    }
    schedule.copy(result.data(), held.first(each));
  } else if (team.me == root) {
    for (std::size_t distance = 1; distance < team.size(); ++distance) {
      const Rank rank = team.ranks[team.after(distance)];
      schedule.send(rank, part(source, blocks.of(rank)));
    }
    if (overlap(source, result)) schedule.wait();
    schedule.copy(result.data(), part(source, blocks.of(team.ranks[root])));
  } else {
    schedule.receive(team.ranks[root], result);
  }
  schedule.wait();
}

}  // namespace sennit::detail::algorithm

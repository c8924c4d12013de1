#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {
namespace {

void down_a_tree(Schedule& schedule, const Tree& tree,
                 const std::function<MutableBytes(std::size_t, std::size_t)>& bytes_for) {
  if (tree.place != 0) schedule.receive(tree.parent(), bytes_for(tree.place, tree.size()));
  schedule.wait();
  for (std::size_t distance = tree.reach / 2; distance > 0; distance /= 2) {
    if (const std::size_t members = tree.below(distance))
      schedule.send(tree.child(distance), bytes_for(tree.place + distance, members));
  }
  schedule.wait();
}

}  // namespace

/// A long buffer is scattered and then gathered, so that the root sends it twice at most.
void broadcast(Schedule& schedule, Team team, std::size_t root, MutableBytes buffer) {
  const Tree tree(team, root);
  if (team.size() <= 4 || buffer.size() / team.size() < least_ring_share)
    return down_a_tree(schedule, tree, [&](std::size_t, std::size_t) { return buffer; });
  const BlockAt share = shares_of(buffer.size(), 1, team.size());
  down_a_tree(schedule, tree, [&](std::size_t place, std::size_t members) {
    return buffer.subspan(share(place).offset, share(place + members).offset - share(place).offset);
  });
  // The root has it all, and its buffer is only read.
  const auto share_at = [&](std::size_t index) { return share((index + team.size() - root) % team.size()); };
  for (std::size_t round = 0; round + 1 < team.size(); ++round) {
    if (team.after(1) != root)
      schedule.send(team.ranks[team.after(1)], part(buffer, share_at(team.before(round))));
    if (team.me != root)
      schedule.receive(team.ranks[team.before(1)], part(buffer, share_at(team.before(round + 1))));
    schedule.wait();
  }
}

}  // namespace sennit::detail::algorithm

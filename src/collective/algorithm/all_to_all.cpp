#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {
namespace {

/// Bruck's: a block moves by each power of two in its distance, so there are few messages and connections.
void by_relaying(Schedule& schedule, Team team, Bytes source, MutableBytes result, const Blocks& blocks) {
  const std::size_t each = blocks.each;
  const MutableBytes held = schedule.scratch(source.size());
  const MutableBytes out = schedule.scratch(team.size() / 2 * each);
  const MutableBytes in = schedule.scratch(out.size());
  for (std::size_t i = 0; i < team.size(); ++i)
    schedule.copy(held.data() + i * each, part(source, blocks.of(team.ranks[team.after(i)])));
  for (std::size_t bit = 1; bit < team.size(); bit *= 2) {
    // The blocks whose distance has this bit lie in runs. Returns their size in all.
    const auto for_each_run = [&](auto visit) {
      std::size_t packed = 0;
      for (std::size_t first = bit; first < team.size(); first += 2 * bit) {
        const MutableBytes run = held.subspan(first * each, std::min(bit, team.size() - first) * each);
        visit(run, packed);
        packed += run.size();
      }
      return packed;
    };
    const std::size_t size =
        for_each_run([&](Bytes run, std::size_t at) { schedule.copy(out.data() + at, run); });
    schedule.send(team.ranks[team.after(bit)], out.first(size));
    schedule.receive(team.ranks[team.before(bit)], in.first(size));
    schedule.wait();
    for_each_run(
        [&](MutableBytes run, std::size_t at) { schedule.copy(run.data(), in.subspan(at, run.size())); });
  }
  for (std::size_t i = 0; i < team.size(); ++i)
    schedule.copy(part(result, blocks.of(team.ranks[team.before(i)])).data(), held.subspan(i * each, each));
}

}  // namespace

void all_to_all(Schedule& schedule, Team team, Bytes source, const Blocks& sent, MutableBytes result,
                const Blocks& received) {
  if (!sent.varying && team.size() > 8 && sent.each <= 256)
    return by_relaying(schedule, team, source, result, sent);
  if (overlap(source, result)) source = schedule.set_aside(source);
  // So that no member has all the others writing to it at once.
  constexpr std::size_t window = 32;
  for (std::size_t distance = 1; distance < team.size(); ++distance) {
    const Rank to = team.ranks[team.after(distance)];
    const Rank from = team.ranks[team.before(distance)];
    schedule.send(to, part(source, sent.of(to)));
    schedule.receive(from, part(result, received.of(from)));
    if (distance % window == 0) schedule.wait();
  }
  const Rank me = team.ranks[team.me];
  schedule.copy(part(result, received.of(me)).data(), part(source, sent.of(me)));
  schedule.wait();
}

}  // namespace sennit::detail::algorithm

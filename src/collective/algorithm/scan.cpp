#include "collective/algorithm/algorithms.hpp"

namespace sennit::detail::algorithm {

/// Hillis and Steele's: after each round, a member has the sources of twice as many, up to its own.
void scan(Schedule& schedule, const Topology& topology, Bytes source, MutableBytes result, bool exclusive) {
  const std::size_t me = topology.me();
  const MutableBytes earlier = schedule.scratch(me > 0 ? source.size() : 0);
  const MutableBytes with_own = exclusive ? schedule.scratch(me > 0 ? source.size() : 0) : result;
  for (std::size_t distance = 1; distance < topology.size(); distance *= 2) {
    if (me + distance < topology.size()) schedule.send(static_cast<Rank>(me + distance), source);
    if (me >= distance) schedule.receive(static_cast<Rank>(me - distance), earlier);
    schedule.wait();
    if (me < distance) continue;
    schedule.combine(with_own, earlier.data(), source.data());
    source = with_own;
    if (exclusive)
      distance == 1 ? schedule.copy(result.data(), earlier)
                    : schedule.combine(result, earlier.data(), result.data());
  }
  if (!exclusive) schedule.copy(result.data(), source);
}

}  // namespace sennit::detail::algorithm

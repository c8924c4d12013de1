#include "collective/reductions.hpp"

#include <cstring>

#include "collective/collectives.hpp"
#include "collective/step.hpp"

namespace sennit::shmem {
namespace {

/// A reduction among the first power of two of a team's members.
struct Reduction {
  const Team& team;
  int members;
  std::size_t width;
  Combine combine;
  MutableBytes spare;

  /// Each pair trades all, and both combine in the same order.
  Outcome by_doubling(MutableBytes values) const {
    for (int bit = 1; bit < members; bit *= 2) {
      const int partner = team.me ^ bit;
      if (const Outcome traded = Step(team).receive(partner, spare).send(partner, values).finish(); !traded)
        return traded;
      if (partner < team.me) std::ranges::swap_ranges(values, spare);
      combine(values.data(), spare.data(), values.size() / width);
    }
    return {};
  }

  /// Rabenseifner's: each of a pair reduces one half, and they trade the results.
  Outcome by_halving(MutableBytes values, int bit) const {
    if (bit == members) return {};
    const int partner = team.me ^ bit;
    MutableBytes own = values.first(values.size() / width / 2 * width);
    MutableBytes theirs = values.subspan(own.size());
    if (partner < team.me) std::swap(own, theirs);
    Outcome outcome = Step(team).receive(partner, spare.first(own.size())).send(partner, theirs).finish();
    if (!outcome) return outcome;
    combine(own.data(), spare.data(), own.size() / width);
    outcome = by_halving(own, 2 * bit);
    return outcome ? Step(team).receive(partner, theirs).send(partner, own).finish() : outcome;
  }
};

}  // namespace

Outcome reduce(const Team& team, void* dest, const void* source, std::size_t count, std::size_t width,
               Combine combine) {
  constexpr std::size_t most_doubled = 16 << 10;
  const std::size_t size = bytes_in(count, width);
  if (const Outcome usable = check_buffers(dest, source, size); !usable || count == 0) return usable;
  const MutableBytes values(static_cast<std::byte*>(dest), size);
  if (dest != source) std::memmove(dest, source, size);

  // Those past the power of two hand their values to a partner within it.
  const auto members = static_cast<int>(std::bit_floor(static_cast<unsigned>(team.size)));
  const int partner = team.me ^ members;
  if (team.me >= members) {
    const Outcome sent = Step(team).send(partner, values).finish();
    return sent ? Step(team).receive(partner, values).finish() : sent;
  }
  const auto room = std::make_unique_for_overwrite<std::byte[]>(values.size());
  const Reduction reduction{team, members, width, combine, {room.get(), values.size()}};
  if (partner < team.size) {
    if (const Outcome got = Step(team).receive(partner, reduction.spare).finish(); !got) return got;
    combine(dest, room.get(), count);
  }
  const Outcome outcome =
      values.size() <= most_doubled ? reduction.by_doubling(values) : reduction.by_halving(values, 1);
  return outcome && partner < team.size ? Step(team).send(partner, values).finish() : outcome;
}

}  // namespace sennit::shmem

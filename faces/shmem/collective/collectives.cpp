#include "collective/collectives.hpp"

#include <cstring>
#include <numeric>

#include "collective/agreement.hpp"
#include "collective/step.hpp"
#include "spinning.hpp"

namespace sennit::shmem {
namespace {

int after(const Team& team, int distance) { return (team.me + distance) % team.size; }
int before(const Team& team, int distance) { return (team.me - distance + team.size) % team.size; }

/// Like any other team's sync, but PEs that share memory tell each other with a store.
Outcome sync_world(Job& it) {
  const Team& world = it.world;
  const std::uint64_t count = ++it.barriers;
  const auto flag = [&](int pe, std::size_t round) {
    const bool shared = it.shared.size == it.size || it.shared.member_of(pe) >= 0;
    return shared ? &reinterpret_cast<Control*>(it.pe(pe).heap)->rounds[round].barriers : nullptr;
  };
  Outcome outcome;
  for (std::size_t round = 0; 1 << round < world.size && outcome; ++round) {
    const int to = after(world, 1 << round);
    const int from = before(world, 1 << round);
    auto* const theirs = flag(to, round);
    const auto* const own = flag(from, round) != nullptr ? flag(it.me, round) : nullptr;
    if (theirs != nullptr) theirs->store(count, std::memory_order_release);
    if (theirs == nullptr || own == nullptr) {
      Step step(world);
      if (theirs == nullptr) step.send(to, Bytes());
      if (own == nullptr) step.receive(from, MutableBytes());
      outcome = step.finish();
    }
    if (outcome && own != nullptr) {
      outcome = spin_until(
          it, [&] { return own->load(std::memory_order_acquire) >= count; },
          [&] { return it.failures.within(world); },
          [&] { return "in a barrier or collective for PE " + std::to_string(from); });
    }
  }
  return outcome;
}

/// Bruck's allgather, in place. Member i's bytes lie from `starts[i]` to `starts[i + 1]`.
Outcome spread(const Team& team, std::byte* all, const std::vector<std::size_t>& starts) {
  const auto run = [&](int first, int count) {
    const auto start = [&](int member) { return all + starts[static_cast<std::size_t>(member)]; };
    const int end = first + count;
    return std::array{MutableBytes(start(first), start(std::min(end, team.size))),
                      MutableBytes(all, start(std::max(end - team.size, 0)))};
  };
  Outcome outcome;
  for (int held = 1; held < team.size && outcome; held *= 2) {
    const int count = std::min(held, team.size - held);
    const auto own = run(team.me, count);
    outcome = Step(team)
                  .receive(after(team, held), run(after(team, held), count))
                  .send(before(team, held), std::array<Bytes, 2>{own[0], own[1]})
                  .finish();
  }
  return outcome;
}

Outcome gather_at(const Team& team, void* dest, const void* source, const std::vector<std::size_t>& starts) {
  if (const Outcome usable = check_buffers(dest, source, starts.back()); !usable) return usable;
  auto* const all = static_cast<std::byte*>(dest);
  const auto me = static_cast<std::size_t>(team.me);
  Strided{all + starts[me], source, 1, 1, starts[me + 1] - starts[me], 1}.copy();
  return spread(team, all, starts);
}

/// Bruck's all-to-all: a block moves by each power of two in its distance. It passes each byte on several
/// times.
Outcome relay_blocks(const Team& team, MutableBytes into, Bytes from, std::size_t size) {
  std::vector<std::byte> blocks(from.size());
  const auto block = [&](auto bytes, int index) {
    return bytes.subspan(static_cast<std::size_t>(index) * size, size);
  };
  std::ranges::rotate_copy(from, block(from, team.me).begin(), blocks.begin());
  for (int bit = 1; bit < team.size; bit *= 2) {
    std::vector<std::byte> out;
    for (int i = bit; i < team.size; i = (i + 1) | bit)
      std::ranges::copy(block(Bytes(blocks), i), std::back_inserter(out));
    std::vector<std::byte> in(out.size());
    if (const Outcome moved = Step(team).receive(before(team, bit), in).send(after(team, bit), out).finish();
        !moved)
      return moved;
    for (int i = bit, taken = 0; i < team.size; i = (i + 1) | bit)
      std::ranges::copy(block(Bytes(in), taken++), block(MutableBytes(blocks), i).begin());
  }
  for (int i = 0; i < team.size; ++i)
    std::ranges::copy(block(Bytes(blocks), i), block(into, before(team, i)).begin());
  return {};
}

Outcome trade_blocks(const Team& team, MutableBytes into, Bytes from, std::size_t size) {
  constexpr std::size_t most_relayed = 256;
  if (size <= most_relayed) return relay_blocks(team, into, from, size);
  const auto at = [&](int member) { return static_cast<std::size_t>(member) * size; };
  Step step(team);
  for (int i = 1; i < team.size; ++i) step.receive(before(team, i), into.subspan(at(before(team, i)), size));
  for (int i = 1; i < team.size; ++i) step.send(after(team, i), from.subspan(at(after(team, i)), size));
  std::memmove(&into[at(team.me)], &from[at(team.me)], size);
  return step.finish();
}

}  // namespace

Outcome check_buffers(const void* dest, const void* source, std::size_t size) {
  if (size > PTRDIFF_MAX) return invalid("the number of elements is negative or too large");
  const bool on_gpu = job().takes_gpu_buffers && (is_gpu_memory(dest) || is_gpu_memory(source));
  return on_gpu ? invalid("a collective cannot use GPU memory") : Outcome();
}

Outcome sync(const Team& team) {
  if (&team == &job().world) return sync_world(job());
  Outcome outcome;
  for (int distance = 1; distance < team.size && outcome; distance *= 2)
    outcome = Step(team)
                  .receive(before(team, distance), MutableBytes())
                  .send(after(team, distance), Bytes())
                  .finish();
  return outcome;
}

Outcome barrier(const Team& team) {
  const Outcome done = forgiving(quiet(SHMEM_CTX_DEFAULT));
  return done ? sync(team) : done;
}

Outcome sync_all() { return job().failures.any() ? sync_survivors(job()) : sync_world(job()); }

Outcome barrier_all() {
  const Outcome done = forgiving(quiet(SHMEM_CTX_DEFAULT));
  return done ? sync_all() : done;
}

/// Down a binomial tree.
Outcome broadcast(const Team& team, void* dest, const void* source, std::size_t size, int root,
                  bool at_root_too) {
  if (root < 0 || root >= team.size) return invalid("the root is not in the team", root);
  if (const Outcome usable = check_buffers(dest, source, size); !usable) return usable;
  const auto place = static_cast<unsigned>(before(team, root));
  const auto reach =
      static_cast<int>(place == 0 ? std::bit_ceil(static_cast<unsigned>(team.size)) : place & -place);
  const MutableBytes room(static_cast<std::byte*>(dest), size);
  const Bytes bytes = place == 0 ? Bytes(static_cast<const std::byte*>(source), size) : room;
  if (const Outcome got = place == 0 ? Outcome() : Step(team).receive(before(team, reach), room).finish();
      !got)
    return got;
  Step step(team);
  for (int distance = reach / 2; distance > 0; distance /= 2) {
    if (static_cast<int>(place) + distance < team.size) step.send(after(team, distance), bytes);
  }
  if (place == 0 && at_root_too && dest != source) Strided{dest, source, 1, 1, size, 1}.copy();
  return step.finish();
}

Outcome collect_equal(const Team& team, void* dest, const void* source, std::size_t size) {
  std::vector<std::size_t> starts(static_cast<std::size_t>(team.size) + 1);
  for (std::size_t i = 0; i < starts.size(); ++i) starts[i] = bytes_in(i, size);
  return gather_at(team, dest, source, starts);
}

Outcome collect(const Team& team, void* dest, const void* source, std::size_t size) {
  if (const Outcome usable = check_buffers(dest, source, size); !usable) return usable;
  std::vector<std::size_t> starts(static_cast<std::size_t>(team.size) + 1);
  if (const Outcome told = collect_equal(team, &starts[1], &size, sizeof size); !told) return told;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return gather_at(team, dest, source, starts);
}

Outcome all_to_all(const Team& team, const Strided& each) {
  const std::size_t count = bytes_in(each.count, static_cast<std::size_t>(team.size));
  const std::size_t total = bytes_in(count, each.width);
  if (const Outcome usable = check_buffers(each.dest, each.source, total); !usable || total == 0)
    return usable;
  if (each.dest_stride < 1 || each.source_stride < 1) return invalid("the strides must be at least 1");
  const std::size_t size = each.count * each.width;
  if (each.dest_stride == 1 && each.source_stride == 1)
    return trade_blocks(team, {each.dest_at(0), total}, {each.source_at(0), total}, size);
  std::vector<std::byte> packed(total);
  std::vector<std::byte> traded(total);
  Strided{packed.data(), each.source, 1, each.source_stride, count, each.width}.copy();
  const Outcome outcome = trade_blocks(team, traded, packed, size);
  if (outcome) Strided{each.dest, traded.data(), each.dest_stride, 1, count, each.width}.copy();
  return outcome;
}

}  // namespace sennit::shmem

int shmemx_try_barrier_all() { return report(sennit::shmem::barrier_all(), __func__); }

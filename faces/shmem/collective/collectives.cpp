#include "collective/collectives.hpp"

#include "collective/agreement.hpp"

namespace sennit::shmem {
namespace {

/// A success unless a collective cannot use that many bytes there.
Outcome check_buffers(const void* dest, const void* source, std::size_t size) {
  if (size > PTRDIFF_MAX) return invalid("the number of elements is negative or too large");
  const bool on_gpu = job().takes_gpu_buffers && (is_gpu_memory(dest) || is_gpu_memory(source));
  return on_gpu ? invalid("a collective cannot use GPU memory") : Outcome();
}

/// `result_size` is at least `source_size`.
Outcome run_on(const Team& team, Collective what, void* dest, std::size_t result_size, const void* source,
               std::size_t source_size) {
  if (const Outcome usable = check_buffers(dest, source, result_size); !usable) return usable;
  what.source = {static_cast<const std::byte*>(source), source_size};
  what.result = {static_cast<std::byte*>(dest), result_size};
  return run_collective(team, what);
}

}  // namespace

Outcome sync(const Team& team) { return run_collective(team, {.kind = Collective::Kind::barrier}); }

Outcome barrier(const Team& team) {
  const Outcome done = forgiving(quiet(SHMEM_CTX_DEFAULT));
  return done ? sync(team) : done;
}

Outcome sync_all() { return job().failures.any() ? sync_survivors(job()) : sync(job().world); }

Outcome barrier_all() {
  const Outcome done = forgiving(quiet(SHMEM_CTX_DEFAULT));
  return done ? sync_all() : done;
}

Outcome broadcast(const Team& team, void* dest, const void* source, std::size_t size, int root,
                  bool at_root_too) {
  if (root < 0 || root >= team.size) return invalid("the root is not in the team", root);
  if (const Outcome usable = check_buffers(dest, source, size); !usable) return usable;
  // The root's buffer is only read.
  void* const buffer = root == team.me ? const_cast<void*>(source) : dest;
  const Outcome outcome = run_collective(team, {.kind = Collective::Kind::broadcast,
                                                .result = {static_cast<std::byte*>(buffer), size},
                                                .root = static_cast<std::size_t>(root)});
  if (outcome && at_root_too && dest != buffer) Strided{dest, source, 1, 1, size, 1}.copy();
  return outcome;
}

Outcome collect_equal(const Team& team, void* dest, const void* source, std::size_t size) {
  return run_on(team, {.kind = Collective::Kind::all_gather}, dest,
                bytes_in(static_cast<std::size_t>(team.size), size), source, size);
}

Outcome collect(const Team& team, void* dest, const void* source, std::size_t size) {
  if (const Outcome usable = check_buffers(dest, source, size); !usable) return usable;
  std::vector<Block> blocks(static_cast<std::size_t>(team.size));
  const Block own{0, size};
  if (const Outcome told = collect_equal(team, blocks.data(), &own, sizeof own); !told) return told;
  std::size_t total = 0;
  for (Block& block : blocks) block.offset = std::exchange(total, total + block.size);
  return run_on(team, {.kind = Collective::Kind::all_gather, .result_blocks = blocks}, dest, total, source,
                size);
}

Outcome all_to_all(const Team& team, const Strided& each) {
  const std::size_t count = bytes_in(each.count, static_cast<std::size_t>(team.size));
  const std::size_t total = bytes_in(count, each.width);
  if (const Outcome usable = check_buffers(each.dest, each.source, total); !usable || total == 0)
    return usable;
  if (each.dest_stride < 1 || each.source_stride < 1) return invalid("the strides must be at least 1");
  if (each.dest_stride == 1 && each.source_stride == 1)
    return run_on(team, {.kind = Collective::Kind::all_to_all}, each.dest, total, each.source, total);
  std::vector<std::byte> packed(total);
  Strided{packed.data(), each.source, 1, each.source_stride, count, each.width}.copy();
  const Outcome outcome =
      run_collective(team, {.kind = Collective::Kind::all_to_all, .source = packed, .result = packed});
  if (outcome) Strided{each.dest, packed.data(), each.dest_stride, 1, count, each.width}.copy();
  return outcome;
}

Outcome all_reduce(const Team& team, void* dest, const void* source, std::size_t size, Reduction reduction) {
  return run_on(team, {.kind = Collective::Kind::all_reduce, .reduction = reduction}, dest, size, source,
                size);
}

Outcome scan(const Team& team, void* dest, const void* source, std::size_t size, DataType type,
             Collective::Kind kind) {
  const Outcome outcome =
      run_on(team, {.kind = kind, .reduction = {ReduceOp::sum, type}}, dest, size, source, size);
  if (outcome && kind == Collective::Kind::exclusive_scan && team.me == 0)
    std::fill_n(static_cast<std::byte*>(dest), size, std::byte{0});
  return outcome;
}

}  // namespace sennit::shmem

int shmemx_try_barrier_all() { return report(sennit::shmem::barrier_all(), __func__); }

#include "memory/access.hpp"

#include <cstring>

namespace sennit::shmem {
namespace {

/// A symmetric object on one PE.
struct Place {
  Context* context;
  int pe;
  Remote remote;
  std::byte* direct;  ///< If loads and stores reach it.
};

enum class Use : bool { read, write };

Context* context_of(Job& it, shmem_ctx_t ctx) { return ctx == SHMEM_CTX_DEFAULT ? &it.context : ctx; }

Outcome refused(Context& context, Outcome outcome) {
  if (outcome.status == SHMEMX_PE_FAILED) context.refused_pe = outcome.pe;
  return outcome;
}

[[gnu::always_inline]] inline Outcome locate(Job& it, shmem_ctx_t ctx, const void* address, std::size_t size,
                                             int member, Use use, Place& place) {
  Context* context = place.context = context_of(it, ctx);
  if (context == nullptr) return invalid("the context is SHMEM_CTX_INVALID");
  if (member < 0 || member >= context->team.size) return invalid("there is no such PE", member);
  const int pe = place.pe = context->team.pe_of(member);
  if (const Outcome alive = it.check(pe); !alive) return refused(*context, alive);
  if (it.heap.holds(address, size)) [[likely]] {
    const Pe& target = it.pe(pe);
    const std::size_t offset = it.heap.offset_of(address);
    place.remote = {heap_key, target.lead + offset};
    place.direct = target.heap != nullptr ? target.heap + offset : nullptr;
    return {};
  }
  const Segment* segment = it.segment_of(address, size);
  if (segment == nullptr)
    return invalid(
        "the remote address is not all in the symmetric heap or in the program's global variables");
  if (use == Use::write && !segment->writable) return invalid("the remote object is const");
  place.remote = {segment->key, segment->offset_of(address)};
  place.direct = pe == it.me && !segment->on_gpu ? segment->memory.data() + place.remote.offset : nullptr;
  return {};
}

bool needs_staging(const Job& it, const void* buffer) {
  return it.takes_gpu_buffers && is_gpu_memory(buffer);
}

/// A word is stored only once, as its owner may answer the first store by changing it.
void copy_whole(void* to, const void* from, std::size_t size) {
  switch (size) {
    case 8: return void(std::memcpy(to, from, 8));
    case 4: return void(std::memcpy(to, from, 4));
    case 2: return void(std::memcpy(to, from, 2));
    case 1: return void(std::memcpy(to, from, 1));
    case 0: return;
    default: std::memmove(to, from, size);
  }
}

/// Has the endpoint do it, and waits unless it is `deferred` to the next quiet.
template <typename Call>
[[gnu::noinline]] Outcome request(Job& it, const Place& place, Mode mode, Call call) {
  Context& context = *place.context;
  Batch own;
  Batch& batch = mode == Mode::deferred ? context.batches[context.current] : own;
  auto options = batch.options<RemoteOptions>();
  Outcome outcome = it.post(batch, place.pe, [&] { return call(it.pe(place.pe).peer, options); });
  if (mode == Mode::deferred && it.pe(place.pe).heap != nullptr) ++context.mixed;
  if (outcome && mode == Mode::blocking) outcome = it.settle(own);
  return refused(context, outcome);
}

Outcome request_put(Job& it, const Place& place, Bytes bytes, Mode mode, std::optional<Signal> signal = {}) {
  const bool copy = bytes.size() <= max_inject_size;
  return request(it, place, copy ? Mode::deferred : mode, [&](Peer peer, RemoteOptions& options) {
    options.copy = copy;
    options.signal = signal;
    return it.endpoint.put(peer, place.remote, bytes, options);
  });
}

Outcome request_get(Job& it, const Place& place, MutableBytes room, Mode mode) {
  return request(it, place, mode, [&](Peer peer, const RemoteOptions& options) {
    return it.endpoint.get(peer, place.remote, room, options);
  });
}

Outcome request_atomic(Job& it, const Place& place, const Atomic& change, void* fetch, Mode mode) {
  return request(it, place, mode, [&](Peer peer, const RemoteOptions& options) {
    if (fetch == nullptr) return it.endpoint.atomic(peer, place.remote, change, options);
    const MutableBytes old(static_cast<std::byte*>(fetch), change.operand.size());
    return it.endpoint.fetch_atomic(peer, place.remote, change, old, options);
  });
}

Bytes bytes_at(const void* start, std::size_t size) { return {static_cast<const std::byte*>(start), size}; }

template <Buffer buffer>
[[gnu::always_inline]] inline Outcome do_put(shmem_ctx_t ctx, void* dest, const void* source,
                                             std::size_t size, int pe, Mode mode) {
  Job& it = job();
  Place place;
  if (const Outcome found = locate(it, ctx, dest, size, pe, Use::write, place); !found) return found;
  if (place.direct == nullptr || (buffer == Buffer::anywhere && needs_staging(it, source)))
    return request_put(it, place, bytes_at(source, size), mode);
  copy_whole(place.direct, source, size);
  return {};
}

template <Buffer buffer>
[[gnu::always_inline]] inline Outcome do_get(shmem_ctx_t ctx, void* dest, const void* source,
                                             std::size_t size, int pe, Mode mode) {
  Job& it = job();
  Place place;
  if (const Outcome found = locate(it, ctx, source, size, pe, Use::read, place); !found) return found;
  if (place.direct == nullptr || (buffer == Buffer::anywhere && needs_staging(it, dest)))
    return request_get(it, place, {static_cast<std::byte*>(dest), size}, mode);
  copy_whole(dest, place.direct, size);
  std::atomic_thread_fence(std::memory_order_acquire);
  return {};
}

template <typename Word>
Word apply(std::byte* target, AtomicOp op, Word operand, Word compare) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(target));
  switch (op) {
    case AtomicOp::sum: return word.fetch_add(operand);
    case AtomicOp::write: return word.exchange(operand);
    case AtomicOp::bit_and: return word.fetch_and(operand);
    case AtomicOp::bit_or: return word.fetch_or(operand);
    case AtomicOp::bit_xor: return word.fetch_xor(operand);
    case AtomicOp::swap_if_equal: return word.compare_exchange_strong(compare, operand), compare;
    default: return word.load();
  }
}

bool is_aligned(const void* address, std::size_t size) {
  return reinterpret_cast<std::uintptr_t>(address) % size == 0;
}

/// Where the remote side of a strided move starts, if loads and stores reach all of it.
std::byte* find_direct(shmem_ctx_t ctx, const void* first, const void* last, std::size_t width, int pe,
                       Use use) {
  const auto [low, high] =
      std::minmax({reinterpret_cast<std::uintptr_t>(first), reinterpret_cast<std::uintptr_t>(last)});
  const void* lowest = std::min(first, last, std::less());
  Place place;
  if (width > PTRDIFF_MAX || !locate(job(), ctx, lowest, high - low + width, pe, use, place) ||
      place.direct == nullptr)
    return nullptr;
  return place.direct + (reinterpret_cast<std::uintptr_t>(first) - low);
}

/// The calls of kernels count as the default context's.
Outcome drain_kernels(Job& it, const Context* context) {
  return it.device != nullptr && context == &it.context ? it.device->drain() : Outcome();
}

[[gnu::noinline]] Outcome drain(Job& it, Context& context) {
  const std::lock_guard lock(context.quieting);
  const std::uint64_t mixed = context.mixed;
  const std::size_t current = context.current;
  const Outcome earlier = it.settle(context.batches[1 - current]);
  context.current = 1 - current;
  const Outcome later = it.settle(context.batches[current]);
  context.mixed_drained = mixed;
  const int refused_pe = context.refused_pe.exchange(-1);
  return !earlier ? earlier : !later || refused_pe < 0 ? later : it.failures.of(refused_pe);
}

}  // namespace

void Strided::copy() const {
  if (is_contiguous()) return copy_whole(dest, source, count * block_size());
  for (std::size_t i = 0; i < count; ++i) copy_whole(dest_at(i), source_at(i), block * width);
}

Outcome put(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, Mode mode) {
  return size > 0 ? do_put<Buffer::anywhere>(ctx, dest, source, size, pe, mode) : Outcome();
}

Outcome put_value(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe) {
  return do_put<Buffer::on_host>(ctx, dest, source, size, pe, Mode::blocking);
}

Outcome put_signal(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, Mode mode,
                   SignalUpdate signal) {
  if (signal.op != SHMEM_SIGNAL_SET && signal.op != SHMEM_SIGNAL_ADD)
    return invalid("sig_op must be SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD");
  if (!is_aligned(signal.address, sizeof signal.value)) return invalid("the signal is not aligned");
  Job& it = job();
  Place word;
  if (const Outcome found = locate(it, ctx, signal.address, sizeof signal.value, pe, Use::write, word);
      !found)
    return found;
  Place place = word;
  if (const Outcome found = size > 0 ? locate(it, ctx, dest, size, pe, Use::write, place) : Outcome(); !found)
    return found;
  const bool add = signal.op == SHMEM_SIGNAL_ADD;
  if (place.direct == nullptr || word.direct == nullptr || needs_staging(it, source))
    return request_put(it, place, bytes_at(source, size), mode, Signal{word.remote, signal.value, add});
  copy_whole(place.direct, source, size);
  apply<std::uint64_t>(word.direct, add ? AtomicOp::sum : AtomicOp::write, signal.value, 0);
  return {};
}

Outcome get(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe, Mode mode) {
  return size > 0 ? do_get<Buffer::anywhere>(ctx, dest, source, size, pe, mode) : Outcome();
}

Outcome get_value(shmem_ctx_t ctx, void* dest, const void* source, std::size_t size, int pe) {
  return do_get<Buffer::on_host>(ctx, dest, source, size, pe, Mode::blocking);
}

Outcome put_strided(shmem_ctx_t ctx, const Strided& move, int pe) {
  if (move.is_contiguous())
    return put(ctx, move.dest, move.source, bytes_in(move.count, move.block_size()), pe, Mode::blocking);
  Strided direct = move;
  direct.dest = find_direct(ctx, move.dest, move.dest_at(move.count - 1), move.block_size(), pe, Use::write);
  if (direct.dest != nullptr && !needs_staging(job(), move.source)) return direct.copy(), Outcome();
  Outcome outcome;
  for (std::size_t i = 0; i < move.count && outcome; ++i)
    outcome = put(ctx, move.dest_at(i), move.source_at(i), move.block_size(), pe, Mode::blocking);
  return outcome;
}

Outcome get_strided(shmem_ctx_t ctx, const Strided& move, int pe) {
  if (move.is_contiguous())
    return get(ctx, move.dest, move.source, bytes_in(move.count, move.block_size()), pe, Mode::blocking);
  Strided direct = move;
  direct.source =
      find_direct(ctx, move.source, move.source_at(move.count - 1), move.block_size(), pe, Use::read);
  if (direct.source != nullptr && !needs_staging(job(), move.dest)) return direct.copy(), Outcome();
  const Context* context = context_of(job(), ctx);
  if (context == nullptr) return invalid("the context is SHMEM_CTX_INVALID");
  Context own(context->team_handle, context->team);
  Outcome outcome;
  for (std::size_t i = 0; i < move.count && outcome; ++i)
    outcome = get(&own, move.dest_at(i), move.source_at(i), move.block_size(), pe, Mode::deferred);
  const Outcome ended = quiet(&own);
  return outcome ? ended : outcome;
}

template <typename Word>
Outcome atomic_word(shmem_ctx_t ctx, const void* dest, int pe, AtomicOp op, Word operand, Word compare,
                    void* fetch, Mode mode, Buffer result) {
  if (!is_aligned(dest, sizeof(Word))) return invalid("the target of an atomic operation is not aligned");
  Job& it = job();
  Place place;
  const Use use = op == AtomicOp::read ? Use::read : Use::write;
  if (const Outcome found = locate(it, ctx, dest, sizeof(Word), pe, use, place); !found) return found;
  if (place.direct != nullptr &&
      (result == Buffer::on_host || fetch == nullptr || !needs_staging(it, fetch))) {
    const Word old = apply(place.direct, op, operand, compare);
    if (fetch != nullptr) std::memcpy(fetch, &old, sizeof old);
    return {};
  }
  const Atomic change{op, sizeof(Word) == 4 ? AtomicType::uint32 : AtomicType::uint64,
                      bytes_at(&operand, sizeof operand), bytes_at(&compare, sizeof compare)};
  return request_atomic(it, place, change, fetch, mode);
}
template Outcome atomic_word(shmem_ctx_t, const void*, int, AtomicOp, std::uint32_t, std::uint32_t, void*,
                             Mode, Buffer);
template Outcome atomic_word(shmem_ctx_t, const void*, int, AtomicOp, std::uint64_t, std::uint64_t, void*,
                             Mode, Buffer);

Outcome quiet(shmem_ctx_t ctx) {
  Job& it = job();
  Context* context = context_of(it, ctx);
  if (context == nullptr) return {};
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (const Outcome done = drain_kernels(it, context); !done) return done;
  const auto is_quiet = [](const Batch& batch) {
    return batch.has_ended() && batch.ended.failed == batch.failures_reported;
  };
  return std::ranges::all_of(context->batches, is_quiet) && context->refused_pe < 0 ? Outcome()
                                                                                    : drain(it, *context);
}

/// The endpoint keeps its operations to one peer in order.
Outcome fence(shmem_ctx_t ctx) {
  Job& it = job();
  Context* context = context_of(it, ctx);
  std::atomic_thread_fence(std::memory_order_release);
  if (const Outcome done = drain_kernels(it, context); !done) return done;
  return context != nullptr && context->mixed != context->mixed_drained ? drain(it, *context) : Outcome();
}

bool is_accessible(int pe) { return pe >= 0 && pe < job().size && job().check(pe); }

void* pointer_to(const void* address, int pe) {
  Place place;
  return is_accessible(pe) && locate(job(), SHMEM_CTX_DEFAULT, address, 1, pe, Use::read, place)
             ? place.direct
             : nullptr;
}

}  // namespace sennit::shmem

int shmemx_try_quiet(shmem_ctx_t ctx) { return report(sennit::shmem::quiet(ctx), __func__); }

int shmemx_try_fence(shmem_ctx_t ctx) { return report(sennit::shmem::fence(ctx), __func__); }

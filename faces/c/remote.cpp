// The C API: one-sided operations.

#include "convert.hpp"

using namespace sennit;
using namespace sennit::c;

struct sennit_mapped {
  Mapped it;
};

namespace {

RegionOptions region_options(const sennit_region_options* given) {
  if (given == nullptr) return {};
  return {.readable = !given->unreadable,
          .writable = !given->unwritable,
          .sparse = given->sparse,
          .unattended = given->unattended,
          .key = given->has_key ? std::optional(Key{given->key}) : std::nullopt,
          .base = given->base,
          .reads = counter_of(given->reads),
          .writes = counter_of(given->writes),
          .changes = counter_of(given->changes)};
}

Remote place_of(sennit_remote at) { return {Key{at.key}, at.offset}; }
RemoteOptions remote_options(const sennit_options* given) { return Options(given).as<RemoteOptions>(); }

Atomic atomic_of(const sennit_operands* it) {
  const auto of = [&](const void* data) { return bytes(data, data != nullptr ? it->size : 0); };
  return {narrow<AtomicOp>(it->op), narrow<AtomicType>(it->type), of(it->operand), of(it->compare)};
}

Selection selection_of(const sennit_selection* given) {
  if (given == nullptr) return {};
  Selection made{std::span(given->indices, given->count)};
  if (given->remote_indices != nullptr) made.remote_indices = std::span(given->remote_indices, given->count);
  return made;
}

}  // namespace

size_t sennit_atomic_size(sennit_op op, sennit_type type) {
  return atomic_size(narrow<AtomicOp>(op), narrow<AtomicType>(type));
}

sennit_status sennit_expose(sennit_endpoint* endpoint, void* memory, size_t size,
                            const sennit_region_options* options, uint64_t* key) {
  return to_c(endpoint->it.expose(room(memory, size), region_options(options)),
              [&](Key it) { *key = static_cast<std::uint64_t>(it); });
}

sennit_status sennit_allocate(sennit_endpoint* endpoint, size_t size, const sennit_region_options* options,
                              void** memory, uint64_t* key) {
  return to_c(endpoint->it.allocate(size, region_options(options)), [&](const Allocated& it) {
    *memory = it.memory.data();
    *key = static_cast<std::uint64_t>(it.key);
  });
}

sennit_status sennit_revoke(sennit_endpoint* endpoint, uint64_t key) {
  return to_c(endpoint->it.revoke(Key{key}));
}
sennit_status sennit_hold_notices(sennit_endpoint* endpoint, bool on) {
  return to_c(endpoint->it.hold_notices(on));
}

sennit_status sennit_map(sennit_endpoint* endpoint, sennit_peer peer, uint64_t key, sennit_piece* memory,
                         sennit_mapped** mapped) {
  return guarded([&] {
    return to_c(endpoint->it.map(Peer{peer}, Key{key}), [&](const Mapped& it) {
      *mapped = new sennit_mapped{it};
      *memory = {it.memory.data(), it.memory.size()};
    });
  });
}

bool sennit_is_open(const sennit_mapped* mapped) { return mapped->it.is_open(); }
void sennit_unmap(sennit_mapped* mapped) { delete mapped; }

sennit_status sennit_put(sennit_endpoint* endpoint, sennit_peer to, sennit_remote at, const void* bytes,
                         size_t size, const sennit_options* options) {
  return to_c(endpoint->it.put(Peer{to}, place_of(at), c::bytes(bytes, size), remote_options(options)));
}

sennit_status sennit_putv(sennit_endpoint* endpoint, sennit_peer to, sennit_remote at,
                          const sennit_piece* pieces, size_t count, const sennit_options* options) {
  return to_c(
      endpoint->it.put(Peer{to}, place_of(at), Sources(pieces, count).all(), remote_options(options)));
}

sennit_status sennit_get(sennit_endpoint* endpoint, sennit_peer from, sennit_remote at, void* buffer,
                         size_t size, const sennit_options* options) {
  return to_c(endpoint->it.get(Peer{from}, place_of(at), room(buffer, size), remote_options(options)));
}

sennit_status sennit_getv(sennit_endpoint* endpoint, sennit_peer from, sennit_remote at,
                          const sennit_piece* pieces, size_t count, const sennit_options* options) {
  return to_c(
      endpoint->it.get(Peer{from}, place_of(at), Targets(pieces, count).all(), remote_options(options)));
}

sennit_status sennit_atomic(sennit_endpoint* endpoint, sennit_peer peer, sennit_remote at,
                            const sennit_operands* operands, const sennit_options* options) {
  return to_c(endpoint->it.atomic(Peer{peer}, place_of(at), atomic_of(operands), remote_options(options)));
}

sennit_status sennit_fetch_atomic(sennit_endpoint* endpoint, sennit_peer peer, sennit_remote at,
                                  const sennit_operands* operands, void* result,
                                  const sennit_options* options) {
  return to_c(endpoint->it.fetch_atomic(Peer{peer}, place_of(at), atomic_of(operands),
                                        room(result, operands->size), remote_options(options)));
}

sennit_status sennit_fetch_atomicv(sennit_endpoint* endpoint, sennit_peer peer, sennit_remote at,
                                   const sennit_operands* operands, const sennit_piece* pieces, size_t count,
                                   const sennit_options* options) {
  return to_c(endpoint->it.fetch_atomic(Peer{peer}, place_of(at), atomic_of(operands),
                                        Targets(pieces, count).all(), remote_options(options)));
}

sennit_status sennit_prepare(sennit_endpoint* endpoint, uint64_t local, sennit_peer peer, uint64_t remote,
                             const sennit_range* ranges, size_t count, uint64_t* batch) {
  const std::span listed(reinterpret_cast<const Range*>(ranges), count);
  return to_c(endpoint->it.prepare(Key{local}, Peer{peer}, Key{remote}, listed),
              [&](Batch it) { *batch = static_cast<std::uint64_t>(it); });
}

sennit_status sennit_release(sennit_endpoint* endpoint, uint64_t batch) {
  return to_c(endpoint->it.release(Batch{batch}));
}

sennit_status sennit_put_batch(sennit_endpoint* endpoint, uint64_t batch, const sennit_selection* selection,
                               const sennit_options* options) {
  return to_c(endpoint->it.put(Batch{batch}, selection_of(selection), remote_options(options)));
}

sennit_status sennit_get_batch(sennit_endpoint* endpoint, uint64_t batch, const sennit_selection* selection,
                               const sennit_options* options) {
  return to_c(endpoint->it.get(Batch{batch}, selection_of(selection), remote_options(options)));
}

// The C API: groups and collectives.

#include "convert.hpp"

using namespace sennit;
using namespace sennit::c;

namespace {

Reduction reduction_of(sennit_op op, sennit_type type) {
  constexpr unsigned only_for_atomics = SENNIT_FLOAT16 - SENNIT_INT128;
  static_assert(SENNIT_FLOAT16 - only_for_atomics == static_cast<unsigned>(DataType::float16));
  const unsigned number = type;
  return {narrow<ReduceOp>(op), narrow<DataType>(type < SENNIT_INT128     ? number
                                                 : type >= SENNIT_FLOAT16 ? number - only_for_atomics
                                                                          : ~0U)};
}

}  // namespace

size_t sennit_element_size(sennit_op op, sennit_type type) { return element_size(reduction_of(op, type)); }

sennit_status sennit_create_group(sennit_endpoint* endpoint, const sennit_peer* members, size_t count,
                                  uint64_t id, sennit_group* group) {
  return to_c(endpoint->it.create_group({reinterpret_cast<const Peer*>(members), count}, id),
              [&](Group it) { *group = static_cast<sennit_group>(it); });
}

sennit_status sennit_destroy_group(sennit_endpoint* endpoint, sennit_group group) {
  return to_c(endpoint->it.destroy_group(Group{group}));
}

sennit_status sennit_members_of(const sennit_endpoint* endpoint, sennit_group group, sennit_peer* members,
                                size_t room, size_t* count, size_t* rank) {
  return to_c(endpoint->it.members_of(Group{group}), [&](const Members& it) {
    for (std::size_t i = 0; i < std::min(room, it.peers.size()); ++i)
      members[i] = static_cast<sennit_peer>(it.peers[i]);
    *count = it.peers.size();
    *rank = it.rank;
  });
}

[[gnu::flatten]] sennit_status sennit_collective(sennit_endpoint* endpoint, sennit_group group,
                                                 const sennit_collective_args* what,
                                                 const sennit_options* options) {
  const auto blocks = [&](const sennit_block* list) {
    return std::span(reinterpret_cast<const Block*>(list), list != nullptr ? what->block_count : 0);
  };
  const Collective chosen{.kind = narrow<Collective::Kind>(what->kind),
                          .source = bytes(what->source, what->source_size),
                          .result = room(what->result, what->result_size),
                          .reduction = reduction_of(what->op, what->type),
                          .root = what->root,
                          .source_blocks = blocks(what->source_blocks),
                          .result_blocks = blocks(what->result_blocks),
                          .varying = what->varying};
  return to_c(endpoint->it.collective(Group{group}, chosen, Options(options).as<CollectiveOptions>()));
}

sennit_status sennit_shrink(sennit_endpoint* endpoint, sennit_group group, uint64_t new_id,
                            const sennit_options* options, uint64_t* flags, sennit_group* survivors) {
  return to_c(endpoint->it.shrink(Group{group}, new_id, Options(options).as<CollectiveOptions>(), flags),
              [&](Group it) { *survivors = static_cast<sennit_group>(it); });
}

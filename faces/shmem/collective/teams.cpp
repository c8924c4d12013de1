#include "collective/teams.hpp"

#include "collective/agreement.hpp"
#include "memory/access.hpp"

namespace sennit::shmem {
namespace {

shmem_team_t keep(Team team) {
  const std::lock_guard lock(job().handles);
  return &job().teams.emplace_back(std::move(team));
}

/// The members must be the parent's.
void split(const Team& parent, int start, int stride, int size, Product product) {
  const int me = Team{start, stride, size}.member_of(parent.me);
  if (me < 0) return;
  const std::uint64_t tag = derive_tag(parent.tag, {parent.splits, static_cast<std::uint64_t>(start)});
  Team team{parent.start + parent.stride * start, parent.stride * stride, size, me, tag, parent.list};
  if ((product.mask & SHMEM_TEAM_NUM_CONTEXTS) != 0) team.num_contexts = product.config->num_contexts;
  *product.handle = keep(std::move(team));
}

bool is_sound(const Product& product) {
  return product.mask == 0 || (product.mask == SHMEM_TEAM_NUM_CONTEXTS && product.config != nullptr &&
                               product.config->num_contexts >= 0);
}

bool fits(int start, std::int64_t stride, int size, int within) {
  const std::int64_t last = start + stride * (size - 1);
  return size >= 1 && start >= 0 && start < within && last >= 0 && last < within && stride != 0;
}

}  // namespace

int split_strided(shmem_team_t parent, int start, int stride, int size, Product product) {
  *product.handle = SHMEM_TEAM_INVALID;
  if (parent == SHMEM_TEAM_INVALID) return SHMEMX_INVALID;
  Team& from = team_of(parent);
  if (size == 1) stride = 1;
  ++from.splits;
  if (!fits(start, stride, size, from.size) || !is_sound(product))
    return report(invalid("the PEs are not all in the parent team, or the configuration is bad"),
                  "shmem_team_split_strided");
  split(from, start, stride, size, product);
  return SHMEMX_OK;
}

int split_2d(shmem_team_t parent, int width, Product row, Product column) {
  *row.handle = *column.handle = SHMEM_TEAM_INVALID;
  if (parent == SHMEM_TEAM_INVALID) return SHMEMX_INVALID;
  Team& from = team_of(parent);
  if (width < 1 || !is_sound(row) || !is_sound(column))
    return report(invalid("xrange is not positive, or a configuration is bad"), "shmem_team_split_2d");
  width = std::min(width, from.size);
  const int x = from.me % width;
  ++from.splits;
  split(from, from.me - x, 1, std::min(width, from.size - (from.me - x)), row);
  ++from.splits;
  split(from, x, width, (from.size - x + width - 1) / width, column);
  return SHMEMX_OK;
}

int read_config(shmem_team_t team, long mask, shmem_team_config_t* config) {
  if (team == SHMEM_TEAM_INVALID) return SHMEMX_INVALID;
  if ((mask & SHMEM_TEAM_NUM_CONTEXTS) != 0) config->num_contexts = team_of(team).num_contexts;
  return SHMEMX_OK;
}

int translate_pe(shmem_team_t from, int member, shmem_team_t to) {
  if (from == SHMEM_TEAM_INVALID || to == SHMEM_TEAM_INVALID || member < 0 || member >= team_of(from).size)
    return -1;
  return team_of(to).member_of(team_of(from).pe_of(member));
}

Outcome destroy_team(shmem_team_t team) {
  if (team == SHMEM_TEAM_WORLD || team == SHMEM_TEAM_SHARED)
    return invalid("a predefined team cannot be destroyed");
  if (team == SHMEM_TEAM_INVALID) return {};
  Job& it = job();
  std::vector<shmem_ctx_t> contexts;
  std::unique_lock lock(it.handles);
  for (Context& context : it.contexts) {
    if (context.team_handle == team) contexts.push_back(&context);
  }
  lock.unlock();
  for (shmem_ctx_t context : contexts) {
    if (const Outcome destroyed = destroy_context(context); !destroyed) return destroyed;
  }
  lock.lock();
  const auto found = std::ranges::find_if(it.teams, [&](const Team& each) { return &each == team; });
  if (found == it.teams.end()) return invalid("that is not a team");
  const Team destroyed = std::move(*found);
  it.teams.erase(found);
  lock.unlock();
  forget_group(it, destroyed);
  return {};
}

int create_context(shmem_team_t team, shmem_ctx_t* made) {
  *made = SHMEM_CTX_INVALID;
  if (team == SHMEM_TEAM_INVALID) return SHMEMX_INVALID;
  const std::lock_guard lock(job().handles);
  *made = &job().contexts.emplace_back(team, team_of(team));
  return SHMEMX_OK;
}

int team_of_context(shmem_ctx_t ctx, shmem_team_t* team) {
  *team = ctx == SHMEM_CTX_INVALID   ? SHMEM_TEAM_INVALID
          : ctx == SHMEM_CTX_DEFAULT ? SHMEM_TEAM_WORLD
                                     : ctx->team_handle;
  return ctx == SHMEM_CTX_INVALID ? SHMEMX_INVALID : SHMEMX_OK;
}

Outcome destroy_context(shmem_ctx_t ctx) {
  if (ctx == SHMEM_CTX_DEFAULT) return invalid("the default context cannot be destroyed");
  const Outcome done = forgiving(quiet(ctx));
  const std::lock_guard lock(job().handles);
  job().contexts.remove_if([&](const Context& each) { return &each == ctx; });
  return done;
}

Outcome make_team(const ActiveSet& set, Team& team) {
  Job& it = job();
  const int log_stride = set.size == 1 ? 0 : set.log_stride;
  if (log_stride < 0 || log_stride > 30 || !fits(set.start, 1 << log_stride, set.size, it.size))
    return invalid("the active set is not within the job");
  team = {set.start, 1 << log_stride, set.size};
  team.me = team.member_of(it.me);
  if (team.me < 0) return invalid("this PE is not in the active set");
  // Threads may work on one set at once, with different arrays.
  const Segment* segment = it.segment_of(set.sync, 1);
  const auto word = [](int value) { return static_cast<std::uint64_t>(value); };
  team.tag = derive_tag(active_set_tag, {word(set.start), word(log_stride), word(set.size),
                                         segment != nullptr ? segment->offset_of(set.sync) : 0});
  return it.failures.within(team);
}

}  // namespace sennit::shmem

int shmemx_team_survivors(shmem_team_t* team) {
  using namespace sennit::shmem;
  Job& it = job();
  const auto survivors = std::make_shared<const std::vector<int>>(agree_on_survivors(it));
  Team made{0,        1, static_cast<int>(survivors->size()), -1, derive_tag(agreement_tags, {it.agreements}),
            survivors};
  made.me = made.member_of(it.me);
  *team = made.me >= 0 ? keep(made) : SHMEM_TEAM_INVALID;
  const std::vector<int> failed = it.failures.known();
  const auto later = std::ranges::find_if(failed, [&](int pe) { return made.member_of(pe) >= 0; });
  it.failures.acknowledge(static_cast<std::size_t>(later - failed.begin()));
  return made.me >= 0 ? SHMEMX_OK : SHMEMX_PE_FAILED;
}

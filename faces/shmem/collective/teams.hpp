#pragma once

// The handles of teams and contexts. Making one needs no communication, so it works among survivors too.

#include "job.hpp"

namespace sennit::shmem {

/// Not for SHMEM_TEAM_INVALID.
inline Team& team_of(shmem_team_t team) {
  return team == SHMEM_TEAM_WORLD ? job().world : team == SHMEM_TEAM_SHARED ? job().shared : *team;
}

/// Where a new team's handle goes, and how it is to be set up.
struct Product {
  const shmem_team_config_t* config;
  long mask;
  shmem_team_t* handle;
};

int split_strided(shmem_team_t parent, int start, int stride, int size, Product product);
int split_2d(shmem_team_t parent, int width, Product row, Product column);
int read_config(shmem_team_t team, long mask, shmem_team_config_t* config);
int translate_pe(shmem_team_t from, int member, shmem_team_t to);
Outcome destroy_team(shmem_team_t team);

int create_context(shmem_team_t team, shmem_ctx_t* made);
int team_of_context(shmem_ctx_t ctx, shmem_team_t* team);
Outcome destroy_context(shmem_ctx_t ctx);

/// Runs a collective that returns a status.
template <typename Collective>
int on_team(shmem_team_t team, const char* routine, Collective collective) {
  if (team == SHMEM_TEAM_INVALID) return report(invalid("the team is SHMEM_TEAM_INVALID"), routine);
  const Outcome whole = job().failures.within(team_of(team));
  return report(whole ? collective(team_of(team)) : whole, routine);
}

struct ActiveSet {
  int start;
  int log_stride;
  int size;
  const long* sync;
};
Outcome make_team(const ActiveSet& set, Team& team);

/// Runs a deprecated one, which cannot.
template <typename Collective>
void on_active_set(const ActiveSet& set, const char* routine, Collective collective) {
  Team team;
  must(make_team(set, team), routine);
  std::optional<Group>& kept = job().active_groups.of(team);
  team.group = kept;
  must(collective(team), routine);
  kept = team.group;
}

}  // namespace sennit::shmem

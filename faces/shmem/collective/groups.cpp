#include "collective/groups.hpp"

#include "spinning.hpp"

namespace sennit::shmem {

Result<Group> make_group(Job& job, const Team& team) {
  std::vector<Peer> peers;
  peers.reserve(static_cast<std::size_t>(team.size));
  for (int member = 0; member < team.size; ++member) peers.push_back(job.pe(team.pe_of(member)).peer);
  return job.endpoint.create_group(peers, team.tag);
}

void forget_group(Job& job, const Team& team) {
  if (team.group) (void)job.endpoint.destroy_group(*std::exchange(team.group, std::nullopt));
}

Outcome run_collective(const Team& team, const Collective& what) {
  Job& it = job();
  if (!team.group) [[unlikely]] {
    const Result<Group> made = make_group(it, team);
    if (!made) return outcome_of(made.status().code(), -1);
    team.group = *made;
  }
  const auto obstacle = [&] { return it.failures.within(team); };
  const auto describe = [&] {
    return (team.tag == farewell_tag ? "in shmem_finalize for " : "in a barrier or collective for ") +
           it.name_awaited(team.tag);
  };
  Batch batch;
  const Errc posted = it.try_post(
      batch, [&] { return it.endpoint.collective(*team.group, what, batch.options<CollectiveOptions>()); });
  const Outcome outcome =
      posted == Errc::ok ? it.settle_unless(batch, obstacle, describe) : outcome_of(posted, -1);
  if (outcome.status != SHMEMX_PE_FAILED || outcome.pe >= 0) [[likely]]
    return outcome;
  // A PE gives a collective up only when it has learnt of a failure, and that news is on its way here.
  return spin_until(
      it, [] { return false; }, obstacle, describe);
}

std::optional<Group>& ActiveGroups::of(const Team& team) {
  const std::lock_guard lock(mutex_);
  return by_tag_[team.tag];
}

}  // namespace sennit::shmem

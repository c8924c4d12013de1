#include "collective/agreement.hpp"

namespace sennit::shmem {
namespace {

enum Mark : std::uint64_t {
  for_barrier = 1,
  for_team = 2,
  surprised = 4,  ///< By an absence that its program has not acknowledged.
};

/// Shrinks the group of survivors, and notes who is absent. Returns the PEs that are left, which are none if
/// the others have given this one up.
std::vector<int> shrink(Job& job, std::uint64_t& marks) {
  if (!job.survivors) {
    const Result<Group> all = make_group(job, {0, 1, job.size, job.me, agreement_tags});
    must(outcome_of(all.status().code(), -1), "a meeting of the survivors");
    job.survivors = *all;
  }
  const std::uint64_t id = agreement_tags + ++job.agreements;
  Batch batch;
  std::optional<Group> made;
  (void)job.try_post(batch, [&] {
    const Result<Group> started =
        job.endpoint.shrink(*job.survivors, id, batch.options<CollectiveOptions>(), &marks);
    if (started) made = *started;
    return started.status();
  });
  const Outcome agreed = job.settle_unless(
      batch, [] { return Outcome(); },
      [&] { return "in a meeting of the survivors for " + job.name_awaited(id); });
  const Result<Members> members = made && agreed ? job.endpoint.members_of(*made) : Errc::abandoned;
  if (made) (void)job.endpoint.destroy_group(members ? std::exchange(*job.survivors, *made) : *made);
  std::vector<int> present;
  if (!members) return present;
  for (const Peer peer : members->peers) present.push_back(job.pe_of_peer[static_cast<std::size_t>(peer)]);
  for (int pe = 0; pe < job.size; ++pe) {
    if (!std::ranges::binary_search(present, pe)) (void)job.failures.note(pe, Errc::peer_died);
  }
  return present;
}

/// Twice, since a PE can say whether it is surprised only once it knows who is absent.
std::vector<int> meet_survivors(Job& job, std::uint64_t& marks) {
  const std::size_t before = shrink(job, marks).size();
  if (job.failures.any_unacknowledged()) marks |= surprised;
  std::vector<int> present = shrink(job, marks);
  if (present.size() != before || present.empty()) marks |= surprised;
  return present;
}

}  // namespace

// One PE may have learnt of a failure and be making a team while another is still in a barrier. The barrier
// then fails, and the team waits for that PE to come to it too.

std::vector<int> agree_on_survivors(Job& job) {
  for (;;) {
    std::uint64_t marks = for_team;
    std::vector<int> survivors = meet_survivors(job, marks);
    if ((marks & for_barrier) == 0) return survivors;
  }
}

Outcome sync_survivors(Job& job) {
  if (const Outcome known = job.failures.unacknowledged(); !known) return known;
  std::uint64_t marks = for_barrier;
  meet_survivors(job, marks);
  return marks != for_barrier ? job.failures.since(0) : Outcome();
}

}  // namespace sennit::shmem

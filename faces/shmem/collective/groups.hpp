#pragma once

#include <map>
#include <mutex>

#include "collective/team.hpp"
#include "sennit/endpoint.hpp"

namespace sennit::shmem {

struct Job;

/// Does a collective of the endpoint's among the team, whose group it makes at first use. It fails if any
/// member has, since those that it waits for may then never come.
Outcome run_collective(const Team& team, const Collective& what);
Result<Group> make_group(Job& job, const Team& team);
void forget_group(Job& job, const Team& team);

/// An active set has no handle in which to keep its group, so those are kept here. None is ever dropped,
/// since its members could not agree on when.
class ActiveGroups {
 public:
  /// Only one thread at a time uses an active set's pSync.
  std::optional<Group>& of(const Team& team);

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, std::optional<Group>> by_tag_;
};

}  // namespace sennit::shmem

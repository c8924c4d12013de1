#include "collective/groups.hpp"

#include "engine/checks.hpp"

namespace sennit::detail {

[[gnu::noinline]] Status Groups::refusal() const {
  if (engine_.closed()) return Errc::closed;
  return {Errc::invalid_argument, "the group has been destroyed, or is not this endpoint's"};
}

template <typename Start>
Result<Group> Groups::add(std::vector<Peer> members, Rank me, std::uint64_t id, Start start) {
  if (engine_.is_retired(id))
    return Status(Errc::invalid_argument,
                  fmt::format("id {} was that of a group that broke; choose another", id));
  if (ids_.contains(id))
    return Status(Errc::invalid_argument, fmt::format("id {} is another group's; choose another", id));
  GroupState& state = states_.make(engine_, id, std::move(members), me, boards_);
  try {
    ids_.insert(id);
    start(state);
  } catch (const std::bad_alloc&) {
    remove(state);
    throw;
  }
  return Group{Pool<GroupState>::id_of(state)};
}

Result<Group> Groups::create(std::span<const Peer> members, const Contact& own, std::uint64_t id) {
  const auto bad = [](std::string why) { return Status(Errc::invalid_argument, std::move(why)); };
  if (engine_.closed()) return Errc::closed;
  if (members.size() > max_group_size)
    return past_limit("the size of a group", members.size(), max_group_size);
  std::vector<Incarnation> identities;
  for (const Peer peer : members) {
    const std::optional<Contact> contact = engine_.identity_of(peer);
    if (!contact)
      return bad(fmt::format("member {} did not come from this endpoint's add_peer()", identities.size()));
    // The other members would not know its host.
    if (contact->names_port())
      return bad(fmt::format("member {} is known only by its port; exchange a message with it first",
                             identities.size()));
    identities.push_back(contact->incarnation);
  }
  const auto me = static_cast<Rank>(std::ranges::find(identities, own.incarnation) - identities.begin());
  if (me == members.size())
    return bad("this endpoint is not among the members; add its own address as a peer");
  std::ranges::sort(identities);
  if (std::ranges::adjacent_find(identities) != identities.end()) return bad("an endpoint is listed twice");
  return add({members.begin(), members.end()}, me, id, [](GroupState& state) { state.settle(); });
}

void Groups::remove(GroupState& state) {
  ids_.erase(state.id());
  states_.recycle(state);
}

Status Groups::destroy(Group group) {
  GroupState* state = find(group);
  if (state == nullptr) return engine_.closed() ? Status() : refusal();
  state->leave();
  remove(*state);
  return {};
}

Result<Members> Groups::members_of(Group group) const {
  const GroupState* state = find(group);
  if (state == nullptr) return refusal();
  if (Status settled = state->check_settled(); !settled) return settled;
  return Members{state->members(), state->me()};
}

Result<Group> Groups::shrink(Group group, std::uint64_t new_id, const CollectiveOptions& options,
                             std::uint64_t* flags) {
  GroupState* old = find(group);
  if (old == nullptr) return refusal();
  if (Status settled = old->check_settled(); !settled) return settled;
  Result<Group> made = add(old->members(), old->me(), new_id,
                           [&](GroupState& state) { state.post_agreement(options, flags); });
  // Members that are waiting in a collective of the old group have to come out of it.
  if (made) old->abandon();
  return made;
}

bool Groups::cancel(void* context, bool only_one) {
  bool found = false;
  states_.for_each([&](GroupState& state) { found |= !(found && only_one) && state.cancel(context); });
  return found;
}

Time Groups::tick(Time now) {
  Time next = never;
  states_.for_each([&](GroupState& state) { next = std::min(next, state.tick(now)); });
  return next;
}

void Groups::close() noexcept {
  states_.for_each([&](GroupState& state) {
    state.close();
    remove(state);
  });
}

}  // namespace sennit::detail

#pragma once

#include <set>

#include "collective/group.hpp"

namespace sennit::detail {

/// An endpoint's groups, and its calls for collectives. Like the engine, it makes no system call.
class Groups final : private Engine::Layer {
 public:
  /// The engine must outlive it, and make no progress once it has gone.
  explicit Groups(Engine& engine) : engine_(engine) { engine.attach(*this); }
  ~Groups() = default;

  // The calls of Endpoint. They throw std::bad_alloc, and have then had no effect.
  Result<Group> create(std::span<const Peer> members, const Contact& own, std::uint64_t id);
  Status destroy(Group group);
  Result<Members> members_of(Group group) const;
  Status post(Group group, const Collective& what, const CollectiveOptions& options) {
    GroupState* state = find(group);
    return state != nullptr ? state->post(what, options) : refusal();
  }
  Result<Group> shrink(Group group, std::uint64_t new_id, const CollectiveOptions& options,
                       std::uint64_t* flags);

 private:
  bool cancel(void* context, bool only_one) override;

  Time tick(Time now) override;
  void close() noexcept override;

  [[nodiscard]] GroupState* find(Group group) const {
    return states_.find(static_cast<std::uint64_t>(group));
  }
  [[nodiscard]] Status refusal() const;
  template <typename Start>
  Result<Group> add(std::vector<Peer> members, Rank me, std::uint64_t id, Start start);
  void remove(GroupState& state);

  Engine& engine_;
  std::size_t boards_ = 0;
  Pool<GroupState> states_;
  std::set<std::uint64_t> ids_;
};

}  // namespace sennit::detail

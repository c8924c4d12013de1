#include "collective/group.hpp"

#include "collective/plan.hpp"

namespace sennit::detail {
namespace {

// Programs mostly repeat a few collectives on the same buffers.
constexpr std::size_t most_spares = 4;
constexpr std::size_t most_memory_kept = 256 << 10;

bool is_same(const Collective& one, const Collective& other) {
  return one.kind == other.kind && one.source.data() == other.source.data() &&
         one.source.size() == other.source.size() && one.result.data() == other.result.data() &&
         one.result.size() == other.result.size() && one.reduction == other.reduction &&
         one.root == other.root;
}

}  // namespace

GroupState::GroupState(Engine& engine, std::uint64_t id, std::vector<Peer> members, Rank me,
                       std::size_t& boards)
    : engine_(engine),
      id_(id),
      members_(std::move(members)),
      topology_(topology_of(members_, me)),
      board_(engine, *this, id, boards, members_, topology_) {}

Topology GroupState::topology_of(const std::vector<Peer>& members, Rank me) const {
  std::vector<std::uint64_t> places(members.size());
  std::ranges::transform(members, places.begin(),
                         [&](Peer peer) { return engine_.identity_of(peer).value_or(Contact()).place; });
  return {places, me};
}

void GroupState::settle() {
  alarm_.listen();
  settled_ = true;
}

Status GroupState::check_settled() const {
  if (settled_) return {};
  return broken_ ? Status(broken_.status)
                 : Status(Errc::invalid_argument, "the shrink that makes this group has not completed");
}

Status GroupState::post(const Collective& what, const CollectiveOptions& options) {
  if (broken_ || !settled_) [[unlikely]]
    return refusal();
  CompletionQueue& completions = engine_.completions();
  completions.make_room();
  auto chosen = is_varying(what) ? spares_.end() : std::ranges::find_if(spares_, [&](const Posted& each) {
    return each.reusable && is_same(each.what, what);
  });
  if (chosen == spares_.end()) [[unlikely]] {
    if (Status planned = plan_anew(what); !planned) return planned;
    chosen = spares_.begin();
  }
  completions.reserve();
  if (chosen->suits_board && board_.ready() && queue_.empty() &&
      board_.advance(what, chosen->schedule, chosen->signature)) {
    completions.complete({options.context, options.counter, options.quiet}, Errc::ok,
                         [](Completion& done) { done.operation = Operation::collective; });
  } else {
    start(chosen, options);
  }
  return {};
}

[[gnu::noinline]] Status GroupState::refusal() const {
  if (!broken_) return check_settled();
  return {broken_.status,
          fmt::format("the group is broken ({}); shrink() makes a new one", describe(broken_.status))};
}

/// In the first of the spares.
[[gnu::noinline]] Status GroupState::plan_anew(const Collective& what) {
  spares_.size() < most_spares ? void(spares_.emplace_front())
                               : spares_.splice(spares_.begin(), spares_, std::prev(spares_.end()));
  Posted& posted = spares_.front();
  posted.reusable = false;
  posted.schedule.clear();
  if (Status planned = plan(posted.schedule, topology_, what); !planned) return planned;
  posted.what = what;
  posted.signature = signature_of(what);
  posted.suits_board = board_.suits(what);
  posted.reusable = !is_varying(what);
  return {};
}

void GroupState::post_agreement(const CollectiveOptions& options, std::uint64_t* flags) {
  engine_.completions().make_room();
  Posted& posted = spares_.emplace_front();
  posted.agreement = std::make_unique<Agreement>(members_.size(), me(), flags != nullptr ? *flags : 0);
  posted.flags = flags;
  engine_.completions().reserve();
  start(spares_.begin(), options);
}

/// Its completion has been reserved.
[[gnu::noinline]] void GroupState::start(Queue::iterator posted, const CollectiveOptions& options) {
  posted->reporting = {options.context, options.counter, options.quiet};
  posted->deadline = engine_.time_after(options.timeout);
  if (posted->deadline != never) [[unlikely]]
    engine_.tick_layer_by(posted->deadline);
  queue_.splice(queue_.end(), spares_, posted);
  if (queue_.size() == 1) resume();
}

void GroupState::resume() noexcept {
  if (alarm_.heard()) [[unlikely]]
    return break_here(alarm_.heard());
  running_ = true;
  Breakage failure;
  try {
    while (!queue_.empty() && advance(queue_.front())) end_first({});
    failure = executor_.failure() ? executor_.failure() : board_.failure();
  } catch (const std::bad_alloc&) {
    failure = {Errc::no_resources, members_[me()]};
  }
  running_ = false;
  if (!failure || broken_) [[likely]]
    return;
  alarm_.raise(failure);
  break_here(failure);
}

bool GroupState::advance(Posted& posted) {
  if (posted.suits_board && !board_.prepare(executor_)) return false;
  if (posted.suits_board && board_.ready())
    return board_.advance(posted.what, posted.schedule, posted.signature);
  if (posted.agreement == nullptr) [[likely]]
    return executor_.advance(posted.schedule, posted.signature);
  if (!executor_.advance(*posted.agreement)) return false;
  // The others have lost touch with this member, though it lives.
  if (posted.agreement->is_absent(me())) {
    break_here({Errc::peer_unreachable, members_[me()]});
    return false;
  }
  adopt(*posted.agreement, posted.flags);
  return true;
}

void GroupState::adopt(const Agreement& agreement, std::uint64_t* flags) {
  std::vector<Peer> survivors;
  Rank own = 0;
  for (Rank rank = 0; rank < members_.size(); ++rank) {
    if (rank == me()) own = static_cast<Rank>(survivors.size());
    if (!agreement.is_absent(rank)) survivors.push_back(members_[rank]);
  }
  topology_ = topology_of(survivors, own);
  members_ = std::move(survivors);
  settle();
  if (flags != nullptr) *flags = agreement.flags();
}

void GroupState::end_first(Breakage how) {
  const Posted& posted = queue_.front();
  if (posted.suits_board) board_.note_use();
  engine_.completions().complete(posted.reporting, posted.own_end != Errc::ok ? posted.own_end : how.status,
                                 [&](Completion& done) {
                                   done.operation = Operation::collective;
                                   done.peer = how.peer;
                                 });

  if (how || posted.agreement != nullptr || posted.schedule.memory() > most_memory_kept ||
      spares_.size() >= most_spares) [[unlikely]]
    return queue_.pop_front();
  spares_.splice(spares_.begin(), queue_, queue_.begin());
}

/// Ends the collectives here. Telling the other members is up to the caller.
void GroupState::break_here(Breakage why) noexcept {
  if (broken_) return;
  broken_ = why;
  engine_.cancel(*this);
  while (!queue_.empty()) end_first(why);
  spares_.clear();
  board_.release();
  engine_.retire(id_);
}

void GroupState::abandon() noexcept {
  if (broken_) return;
  const Breakage why{Errc::abandoned, members_[me()]};
  alarm_.raise(why);
  break_here(why);
}

bool GroupState::cancel(void* context) {
  bool found = false;
  for (Posted& posted : queue_) {
    if (posted.reporting.context != context) continue;
    posted.own_end = Errc::cancelled;
    found = true;
  }
  if (found) abandon();
  return found;
}

void GroupState::leave() noexcept {
  for (Posted& posted : queue_) posted.own_end = Errc::cancelled;
  if (alarm_.heard()) break_here(alarm_.heard());
  if (!queue_.empty()) abandon();
  if (alarm_.heard()) alarm_.raise(alarm_.heard());
}

void GroupState::close() noexcept {
  broken_ = {Errc::cancelled};
  engine_.cancel(*this);
  while (!queue_.empty()) end_first(broken_);
}

Time GroupState::tick(Time now) {
  const auto first = std::ranges::min_element(queue_, {}, &Posted::deadline);
  if (first != queue_.end() && now < first->deadline) return first->deadline;
  if (first != queue_.end()) {
    first->own_end = Errc::timed_out;
    abandon();
  }
  return alarm_.retry() ? now + 5ms : never;
}

}  // namespace sennit::detail

#include "sim/collectives/groups.hpp"

#include <bit>
#include <numeric>

#include "sim/collectives/exercise.hpp"
#include "sim/collectives/mesh.hpp"

namespace sennit::sim {
namespace {

std::vector<std::uint64_t> random_hosts(Dice& dice) {
  std::vector<std::uint64_t> hosts(1 + dice.below(dice.pick<std::size_t>({4, 9, 9, 20, 70})));
  const std::size_t some = 1 + dice.below(std::min<std::size_t>(hosts.size(), 8));
  const std::size_t layout = dice.below(6) % 5;
  for (std::size_t i = 0; i < hosts.size(); ++i)
    hosts[i] = std::array{std::size_t{0}, i, i / some, i % some, dice.below(some)}[layout];
  return hosts;
}

std::vector<Peer> everybody(std::size_t members) {
  std::vector<Peer> peers;
  for (std::size_t i = 0; i < members; ++i) peers.push_back(static_cast<Peer>(i));
  return peers;
}

/// The members post the same collectives. With faults, they then shrink, until a shrink says that all went
/// well.
class GroupJob {
 public:
  GroupJob(std::uint64_t seed, bool verbose)
      : dice_(seed),
        mesh_(dice_, random_hosts(dice_), false, verbose),
        verbose_(verbose),
        members_(mesh_.processes.size()) {
    // The ranks are not in the order of the peers' numbers.
    std::vector<Peer> peers = everybody(members_.size());
    std::rotate(peers.begin(), peers.begin() + static_cast<std::ptrdiff_t>(dice_.below(peers.size())),
                peers.end());
    add_epoch(peers);
    for (std::size_t self = 0; self < members_.size(); ++self)
      members_[self].group = groups(self).create(peers, mesh_.contact(self), 0).value();
  }

  std::uint64_t run() {
    for (Duration idle{}; any_member([](const Member& each) { return !each.finished; }); ++steps_) {
      if (faults_left_ > 0 && dice_.one_in(fault_odds_)) cause_fault();
      const std::uint64_t ends_before = ends_;
      for (std::size_t self = 0; self < members_.size(); ++self) {
        if (mesh_.alive(self) && !dice_.one_in(4)) step(self);
      }
      const Duration span = 20us + idle / 4;
      idle = mesh_.flow(span) || ends_ != ends_before ? Duration() : idle + span;
      require(idle < 100s, "it hangs, with {} members", members_.size());
    }
    check_that_nothing_is_left();
    return steps_ * 1000 + ends_;
  }

 private:
  /// The life of one group.
  struct Epoch {
    std::vector<Peer> peers;
    std::deque<Exercise> exercises;
    std::vector<std::size_t> entered;    ///< How many members have posted each.
    std::optional<std::uint64_t> flags;  ///< Of the shrink that ends it.
    bool given_up = false;               // A member has cancelled, or begun to shrink.
  };
  struct Member {
    Group group{};
    std::size_t epoch = 0;
    std::size_t posted = 0;
    std::size_t ended = 0;
    std::optional<Group> next;
    std::uint64_t flags = 0;  ///< 1 if something has failed.
    bool finished = false;
  };

  Groups& groups(std::size_t self) { return *mesh_.processes[self].groups; }
  template <typename Predicate>
  bool any_member(Predicate wanted) const {
    for (std::size_t self = 0; self < members_.size(); ++self) {
      if (mesh_.alive(self) && wanted(members_[self])) return true;
    }
    return false;
  }

  void add_epoch(const std::vector<Peer>& peers) {
    Epoch& epoch = epochs_.emplace_back();
    epoch.peers = peers;
    for (std::size_t left = 1 + dice_.below(short_ones_ ? 8 : 3); left > 0; --left) {
      epoch.exercises.emplace_back(dice_, peers.size(), short_ones_ && !dice_.one_in(5));
      if (verbose_)
        fmt::print("group {} of {}: {}\n", epochs_.size() - 1, peers.size(),
                   epoch.exercises.back().describe());
    }
    epoch.entered.resize(epoch.exercises.size());
  }

  void cause_fault() {
    --faults_left_;
    const std::size_t victim = dice_.below(members_.size());
    if (!mesh_.alive(victim)) return;
    const bool dies = members_[victim].next || !dice_.one_in(4);
    if (verbose_) fmt::print("process {} {}\n", victim, dies ? "dies" : "cancels");
    epochs_[members_[victim].epoch].given_up |= !dies;
    dies ? mesh_.kill(victim) : void(mesh_.processes[victim].engine->cancel(&members_[victim], {}));
  }

  void step(std::size_t self) {
    Engine& engine = *mesh_.processes[self].engine;
    Member& it = members_[self];
    engine.progress();
    engine.tick(mesh_.now());
    for (std::array<Completion, 1> done; !engine.completions().pop(done).empty(); ++ends_) {
      require(done[0].context == &it && done[0].operation == Operation::collective,
              "a message of a collective's was shown");
      it.next ? end_shrink(self, done[0]) : end_collective(self, done[0].status);
    }
    if (it.finished || it.next || dice_.one_in(3)) return;
    Epoch& epoch = epochs_[it.epoch];
    if (it.posted < epoch.exercises.size()) {
      if (it.posted == it.ended || overlapping_) post_collective(self);
    } else if (it.ended == it.posted && !faulty_) {
      it.finished = true;
    } else if (it.ended == it.posted && ((hasty_ && it.flags != 0) || !any_member([&](const Member& each) {
                                           return each.epoch == it.epoch && each.ended < it.ended;
                                         }))) {
      epoch.given_up = true;
      it.next = groups(self).shrink(it.group, it.epoch + 1, {.context = &it}, &it.flags).value();
    }
  }

  std::size_t rank_of(std::size_t self) const {
    const std::vector<Peer>& peers = epochs_[members_[self].epoch].peers;
    return static_cast<std::size_t>(std::ranges::find(peers, static_cast<Peer>(self)) - peers.begin());
  }

  void post_collective(std::size_t self) {
    Member& it = members_[self];
    Epoch& epoch = epochs_[it.epoch];
    const Status posted = groups(self).post(
        it.group, epoch.exercises[it.posted].collective_for(rank_of(self)), {.context = &it});
    ++epoch.entered[it.posted++];
    require(posted != Errc::invalid_argument, "{}", posted.message());
    if (!posted) end_collective(self, posted.code());
  }

  void end_collective(std::size_t self, Errc status) {
    Member& it = members_[self];
    Epoch& epoch = epochs_[it.epoch];
    Exercise& exercise = epoch.exercises[it.ended];
    if (verbose_)
      fmt::print("  process {} ends {} of group {}: {}\n", self, it.ended, it.epoch, describe(status));
    require(status == Errc::ok || (faulty_ && (status == Errc::peer_died || status == Errc::cancelled ||
                                               (status == Errc::abandoned && epoch.given_up))),
            "member {} ends with '{}': {}", self, describe(status), exercise.describe());
    if (status == Errc::ok) {
      require(exercise.collective_for(rank_of(self)).kind != Collective::Kind::barrier ||
                  epoch.entered[it.ended] == epoch.peers.size(),
              "member {} has left a barrier early", self);
      exercise.check(rank_of(self));
    }
    exercise.free_buffers(rank_of(self));
    it.flags |= status != Errc::ok ? 1 : 0;
    ++it.ended;
  }

  void end_shrink(std::size_t self, const Completion& done) {
    Member& it = members_[self];
    require(done.status == Errc::ok, "member {}'s shrink ends with '{}'", self, describe(done.status));
    const std::vector<Peer> survivors = groups(self).members_of(*it.next).value().peers;
    if (epochs_.size() == it.epoch + 1) add_epoch(survivors);
    Epoch& old = epochs_[it.epoch];
    old.flags = old.flags.value_or(it.flags);
    require(survivors == epochs_[it.epoch + 1].peers && it.flags == old.flags,
            "member {}'s shrink differs from another's", self);
    for (std::size_t other = 0; other < members_.size(); ++other) {
      const bool kept = std::ranges::count(survivors, static_cast<Peer>(other)) == 1;
      require(kept || !mesh_.alive(other), "a shrink has left out member {}, which lives", other);
      require(!kept || mesh_.alive(other) || members_[other].next || members_[other].epoch > it.epoch,
              "a shrink has kept member {}, which had died before it", other);
    }
    groups(self).destroy(it.group).check();
    it = {.group = *it.next, .epoch = it.epoch + 1, .next = {}, .finished = it.flags == 0};
  }

  void check_that_nothing_is_left() {
    for (std::size_t self = 0; self < members_.size(); ++self) {
      if (mesh_.alive(self)) groups(self).destroy(members_[self].group).check();
    }
    for (int quiet = 0; quiet < 10; quiet = mesh_.flow(10ms) ? 0 : quiet + 1) {
      for (std::size_t self = 0; self < members_.size(); ++self) {
        if (mesh_.alive(self)) step(self);
      }
    }
    for (std::size_t self = 0; self < members_.size(); ++self) {
      const Engine::Load load = mesh_.alive(self) ? mesh_.processes[self].engine->load() : Engine::Load{};
      require(load.sends + load.receives + load.held_bytes == 0,
              "member {} is left with {} sends, {} receives and {} bytes", self, load.sends, load.receives,
              load.held_bytes);
    }
  }

  Dice dice_;
  Mesh mesh_;
  bool verbose_;
  std::vector<Member> members_;
  std::deque<Epoch> epochs_;
  bool short_ones_ = dice_.one_in(3);
  bool overlapping_ = dice_.one_in(2);
  bool hasty_ = dice_.one_in(2);  // A member shrinks at once after a failure, which releases the others.
  bool faulty_ = dice_.one_in(2);

  std::size_t faults_left_ = faulty_ ? 1 + dice_.below(4) : 0;
  std::size_t fault_odds_ = dice_.pick<std::size_t>({3, 15, 60});
  std::uint64_t steps_ = 0;
  std::uint64_t ends_ = 0;
};

}  // namespace

std::uint64_t run_collectives(std::uint64_t seed, bool verbose) { return GroupJob(seed, verbose).run(); }

void measure_all_reduce(std::size_t members, std::size_t per_host) {
  Dice dice(members);
  std::vector<std::uint64_t> hosts(members);
  std::vector<std::uint64_t> values(members);
  std::iota(values.begin(), values.end(), 1);
  for (std::size_t i = 0; i < members; ++i) hosts[i] = i / per_host;
  Mesh mesh(dice, hosts, true, false);
  Counter ended;
  for (std::size_t self = 0; self < members; ++self) {
    Groups& groups = *mesh.processes[self].groups;
    const MutableBytes value = std::as_writable_bytes(std::span(&values[self], 1));
    groups
        .post(groups.create(everybody(members), mesh.contact(self), 0).value(),
              {.kind = Collective::Kind::all_reduce,
               .source = value,
               .result = value,
               .reduction = {ReduceOp::sum, DataType::uint64}},
              {.quiet = true, .counter = &ended})
        .check();
  }
  const auto logarithm = static_cast<std::size_t>(std::bit_width(members - 1));
  std::size_t rounds = 0;
  for (; ended.succeeded < members; ++rounds) {
    require(rounds < 2 * logarithm, "{} members need over {} rounds", members, rounds);
    mesh.flow(1us);
    for (Mesh::Process& process : mesh.processes) process.engine->progress();
  }
  const std::size_t connections =
      std::ranges::max_element(mesh.processes, {}, &Mesh::Process::connections)->connections;
  fmt::print("{} members, {} to a host: {} rounds, and at most {} connections\n", members, per_host, rounds,
             connections);
  require(connections <= logarithm + 2, "that is too many connections");
  require(static_cast<std::size_t>(std::ranges::count(values, members * (members + 1) / 2)) == members,
          "a sum is wrong");
}

}  // namespace sennit::sim

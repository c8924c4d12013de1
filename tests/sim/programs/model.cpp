#include "sim/programs/model.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "base/bytes.hpp"
#include "engine/wire.hpp"

namespace sennit::sim {
namespace {

using Code = Instruction::Code;

class Model {
 public:
  explicit Model(const Program& program) : program_(program), ranks_(program.ranks.size()) {}

  std::optional<Outcomes> run() {
    for (bool moved = true; std::exchange(moved, false);) {
      for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
        while (!ended(rank) && step(rank)) moved = true;
      }
    }
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      if (!ended(rank)) return std::nullopt;
    }
    return outcomes_;
  }

 private:
  struct Message {
    std::size_t from;
    const Instruction* send;
  };

  struct Rank {
    std::size_t next = 0;
    bool posted = false;  // The next instruction, which is still to end.
    std::list<Message> inbox;
    std::list<const Instruction*> receives;
    std::set<std::uint64_t> long_sends;  // That have not been received.
    std::set<std::size_t> failed_at;     // The peers at which a failure has not been collected.
    std::map<std::size_t, std::vector<std::byte>> zones;
  };

  [[nodiscard]] bool ended(std::size_t rank) const {
    return ranks_[rank].next == program_.ranks[rank].size();
  }

  MutableBytes zone(std::size_t owner, std::size_t user) {
    return ranks_[owner].zones.try_emplace(user, zone_size).first->second;
  }

  void end(const Instruction& it, Outcome outcome) {
    if (it.judged) outcomes_[it.number] = outcome;
  }

  bool step(std::size_t rank) {
    Rank& self = ranks_[rank];
    const Instruction& it = program_.ranks[rank][self.next];
    const bool fresh = !std::exchange(self.posted, true);
    if (fresh) post(rank, it);
    const bool matched = match(self);
    if (!is_over(rank, it)) return fresh || matched;
    self.posted = false;
    ++self.next;
    return true;
  }

  void post(std::size_t rank, const Instruction& it) {
    Rank& self = ranks_[rank];
    if ((it.fence || it.signal || it.code == Code::flush) && self.failed_at.contains(it.peer))
      return end(it, {Errc::after_failure});
    switch (it.code) {
      case Code::inject:
      case Code::send:
        ranks_[it.peer].inbox.push_back({rank, &it});
        if (it.size > wire::max_small_rts) self.long_sends.insert(it.number);
        return end(it, {});
      case Code::receive: return self.receives.push_back(&it);
      case Code::put:
      case Code::get:
      case Code::fetch_add:
      case Code::call: return end(it, access(rank, it));
      case Code::flush: return end(it, {});
      case Code::use_zone: return end(it, {.digest = use_zone(zone(rank, it.peer), it.number)});
      case Code::wait_remote: return self.failed_at.clear();
      default: return;
    }
  }

  Outcome access(std::size_t rank, const Instruction& it) {
    if (it.bad_key) {
      ranks_[rank].failed_at.insert(it.peer);
      return {Errc::bad_key};
    }
    const MutableBytes target = zone(it.peer, rank);
    const auto add = [&](std::size_t offset, std::uint64_t value) {
      const auto old = load<std::uint64_t>(&target[offset]);
      store(&target[offset], old + value);
      return old;
    };
    switch (it.code) {
      case Code::get: return {.digest = digest_of(target.subspan(it.value, it.size))};
      case Code::fetch_add: return {.digest = digest_of(bytes_of(add(zone_sum, it.number)))};
      case Code::call:
        return {.digest = digest_of(
                    bytes_of(use_zone(target, it.number) ^ digest_of(payload(it.number, it.size))))};
      default:
        std::ranges::copy(payload(it.number, it.size), &target[it.value]);
        add(zone_signal, it.signal ? 1 : 0);
        return {};
    }
  }

  /// Returns whether any receive has ended.
  bool match(Rank& self) {
    return 0 < self.receives.remove_if([&](const Instruction* receive) {
      const auto found = std::ranges::find_if(self.inbox, [&](const Message& each) {
        return each.from == receive->peer && each.send->value == receive->value;
      });
      if (found == self.inbox.end()) {
        if (receive->any_source || !ended(receive->peer)) return false;
        end(*receive, {Errc::peer_closed});
        return true;
      }
      end(*receive, {.digest = digest_of(payload(found->send->number, found->send->size))});
      ranks_[found->from].long_sends.erase(found->send->number);
      self.inbox.erase(found);
      return true;
    });
  }

  bool is_over(std::size_t rank, const Instruction& it) {
    const Rank& self = ranks_[rank];
    switch (it.code) {
      case Code::send: return !it.blocking || !self.long_sends.contains(it.number);
      case Code::receive: return !it.blocking || std::ranges::count(self.receives, &it) == 0;
      case Code::await_signal: return load<std::uint64_t>(&zone(rank, it.peer)[zone_signal]) == it.value;
      case Code::flush:
      case Code::wait_sends: return self.long_sends.empty();
      case Code::wait_receives: return self.receives.empty();
      case Code::join: return ended(it.peer);
      default: return true;
    }
  }

  const Program& program_;
  std::vector<Rank> ranks_;
  Outcomes outcomes_;
};

}  // namespace

std::optional<Outcomes> run_model(const Program& program) { return Model(program).run(); }

}  // namespace sennit::sim

#include "sim/programs/program.hpp"

#include <algorithm>
#include <set>
#include <string_view>

#include "base/bytes.hpp"
#include "engine/wire.hpp"

namespace sennit::sim {
namespace {

using Code = Instruction::Code;

constexpr std::size_t longest_payload = 1 << 20;

/// Strings together episodes between two or three ranks. Each is appended to the programs of all who take
/// part, so most programs finish; receives that are put off make some that do not.
class Generator {
 public:
  explicit Generator(Dice& dice) : dice_(dice), debts_(2 + dice.below(4)) {
    program_.ranks.resize(debts_.size());
    program_.limits = {.credit_bytes = dice.pick({4200, 4200, 20'000, 3 << 19}),
                       .credit_envelopes = dice.pick({2, 8, 16384}),
                       .sends = dice.pick<std::size_t>({16, 1000, 1000}),
                       .sends_per_peer = dice.pick<std::size_t>({4, 64}),
                       .spool_bytes = 1 << 20,
                       .first_count = dice.pick({0U, -2U, -20U})};
  }

  Program run() {
    using G = Generator;
    std::vector<void (G::*)(std::size_t, std::size_t)> episodes{&G::message};
    for (const auto episode : {&G::message, &G::burst, &G::both_send_first, &G::chain, &G::access,
                               &G::hand_over, &G::signal, &G::fail, &G::pause, &G::settle})
      episodes.insert(episodes.end(), dice_.pick<std::size_t>({0, 0, 1, 3}), episode);
    for (std::size_t left = 1 + dice_.below(12); left > 0; --left) {
      const std::size_t one = dice_.below(ranks());
      (this->*episodes[dice_.below(episodes.size())])(one, other_than(one));
    }
    finish();
    return std::move(program_);
  }

 private:
  [[nodiscard]] std::size_t ranks() const { return debts_.size(); }
  std::size_t other_than(std::size_t rank) { return (rank + 1 + dice_.below(ranks() - 1)) % ranks(); }
  std::size_t small_size() {
    return dice_.below(dice_.pick<std::size_t>({9, 300, 300, max_inject_size + 1}));
  }
  std::size_t any_size() {
    if (dice_.one_in(40)) return wire::max_small_rts - 1 + dice_.below(3);
    return dice_.one_in(3) ? dice_.below(12'000) : small_size();
  }

  void add(std::size_t rank, Instruction instruction) {
    instruction.number = ++numbers_;
    // With room for the engine's own record of a message, in the spool and after it.
    if (instruction.code != Code::receive) bytes_ += instruction.size + 600;
    program_.ranks[rank].push_back(instruction);
  }

  /// Returns the receive that matches. A tag names its sender, so that a wildcard has no choice.
  Instruction send(std::size_t from, std::size_t to, std::size_t size, bool may_block = true) {
    const std::uint64_t tag = from << 32 | (dice_.one_in(2) ? 0 : numbers_ + 1);
    const bool inject = may_block && size <= max_inject_size && dice_.one_in(2);
    add(from, {.code = inject ? Code::inject : Code::send,
               .peer = to,
               .value = tag,
               .size = size,
               .blocking = may_block && dice_.one_in(2)});
    return {.code = Code::receive,
            .peer = from,
            .value = tag,
            .size = wire::max_small_rts + 1,
            .blocking = dice_.one_in(2),
            .any_source = dice_.one_in(4)};
  }

  /// A message after which `to` knows that `from` has come so far.
  void tell(std::size_t from, std::size_t to) {
    const std::uint64_t tag = from << 32 | (numbers_ + 1);
    add(from, {.code = dice_.pick({Code::inject, Code::send}),
               .peer = to,
               .value = tag,
               .size = 8,
               .blocking = true});
    add(to, {.code = Code::receive, .peer = from, .value = tag, .size = 8, .blocking = true});
  }

  void message(std::size_t from, std::size_t to) {
    const Instruction receive = send(from, to, any_size());
    dice_.one_in(2) ? add(to, receive) : debts_[to].push_back(receive);
  }

  void burst(std::size_t from, std::size_t to) {
    const std::size_t size = dice_.one_in(8) ? max_inject_size + dice_.below(5000) : small_size();
    for (std::size_t left = 1 + dice_.below(size > 1000 ? 6 : 30); left > 0; --left)
      debts_[to].push_back(send(from, to, size));
  }

  void both_send_first(std::size_t one, std::size_t other) {
    burst(one, other);
    burst(other, one);
  }

  /// What `to` waits for first comes by way of a third rank.
  void chain(std::size_t from, std::size_t to) {
    burst(from, to);
    const std::size_t third = other_than(from);
    tell(from, third);
    if (third != to) tell(third, to);
  }

  void settle(std::size_t rank, std::size_t /*other*/) {
    std::vector<Instruction>& debts = debts_[rank];
    if (dice_.one_in(3)) std::ranges::reverse(debts);
    for (const Instruction& receive : std::exchange(debts, {})) add(rank, receive);
  }

  void pause(std::size_t rank, std::size_t /*other*/) {
    add(rank, {.code = Code::compute, .value = dice_.pick<std::uint64_t>({1, 300, 5000, 40'000})});
  }

  void one_access(std::size_t from, std::size_t to, bool may_call) {
    initiators_.emplace(from, to);
    const Code code = dice_.pick(
        {Code::put, Code::put, Code::get, Code::get, Code::fetch_add, may_call ? Code::call : Code::put});
    const std::size_t size =
        code == Code::fetch_add ? 8 : 8 + dice_.below(dice_.pick<std::size_t>({60, 11'990}));
    add(from, {.code = code,
               .peer = to,
               .value = zone_data + dice_.below(zone_size - zone_data - size + 1),
               .size = size,
               .blocking = may_call && dice_.one_in(6),
               .fence = code != Code::call && fenceable(from, to) && dice_.one_in(6)});
  }

  /// A fence waits for earlier long sends to be received, which this rank may be putting off.
  [[nodiscard]] bool fenceable(std::size_t from, std::size_t to) const {
    return std::ranges::none_of(program_.ranks[from], [&](const Instruction& each) {
      return each.code == Code::send && each.peer == to && each.size > wire::max_small_rts;
    });
  }

  void access(std::size_t from, std::size_t to) {
    for (std::size_t left = 1 + dice_.below(4); left > 0; --left) one_access(from, to, true);
  }

  /// The initiator says that it is done, without waiting for what it has posted.
  void hand_over(std::size_t from, std::size_t to) {
    access(from, to);
    tell(from, to);
    use_and_return(from, to);
  }

  void signal(std::size_t from, std::size_t to) {
    access(from, to);
    add(from, {.code = Code::put, .peer = to, .value = zone_data, .size = dice_.below(100), .signal = true});
    add(to, {.code = Code::await_signal, .peer = from, .value = ++signals_[{from, to}]});

    use_and_return(from, to);
  }

  void use_and_return(std::size_t from, std::size_t to) {
    add(to, {.code = Code::use_zone, .peer = from});
    tell(to, from);
  }

  void fail(std::size_t from, std::size_t to) {
    // With few slots the rank would have to collect the failure in order to go on.
    if (program_.limits.sends < 1000 || !fenceable(from, to)) return;
    initiators_.emplace(from, to);
    add(from, {.code = Code::put,
               .peer = to,
               .value = zone_data,
               .size = 1 + any_size() % 12'000,
               .bad_key = true});
    for (std::size_t left = 1 + dice_.below(3); left > 0; --left) {
      if (dice_.one_in(3)) one_access(from, to, false);
      const Code code = dice_.pick({Code::put, Code::put, Code::flush, Code::send});
      add(from, {.code = code,
                 .peer = to,
                 .value = zone_data,
                 .size = 8,
                 .fence = code == Code::send || dice_.one_in(2),
                 .signal = code == Code::put});
    }
    add(from, {.code = Code::wait_remote});
  }

  void finish() {
    for (std::size_t rank = 0; rank < ranks(); ++rank) settle(rank, rank);
    for (std::size_t rank = 0; rank < ranks(); ++rank) add(rank, {.code = Code::wait_remote});
    for (const auto& [from, to] : initiators_) {
      tell(from, to);
      add(to, {.code = Code::use_zone, .peer = from});
    }
    for (std::size_t rank = 0; rank < ranks(); ++rank) add(rank, {.code = Code::wait_receives});

    const std::size_t first = dice_.below(ranks());
    const std::size_t second = other_than(first);
    const Code how = leave_early(first, second);
    if (dice_.one_in(3)) add(second, {.code = Code::receive, .peer = first, .value = ~0U, .blocking = true});
    for (std::size_t rank = 0; rank < ranks(); ++rank) {
      add(rank, {.code = Code::wait_receives});
      const Code code = rank == first ? how : dice_.pick({Code::close, Code::close, Code::exit});
      if (code != Code::close) add(rank, {.code = Code::wait_sends});
      add(rank, {.code = code});
    }
    if (program_.limits.unexpected_bytes == Limits().unexpected_bytes)
      program_.limits.unexpected_bytes = enough();
  }

  /// A limit on unexpected messages that the program so far stays within.
  [[nodiscard]] std::uint64_t enough() const { return 2 * bytes_ + 20'000; }

  /// The last sends of a rank whose receiver is elsewhere. Returns how that rank then ends.
  Code leave_early(std::size_t from, std::size_t to) {
    const Code how = dice_.pick({Code::close, Code::close, Code::close, Code::exit, Code::abort});
    if (how == Code::abort) {
      // It may go before it has told a sender that its message was taken. What it receives is still judged.
      for (std::vector<Instruction>& code : program_.ranks) {
        for (Instruction& each : code) each.judged &= each.code != Code::send || each.peer != from;
      }
      return how;
    }
    const bool joins = how == Code::close && dice_.one_in(2);
    tell(to, from);
    // What it has yet to send would otherwise wait for its next call.
    for (std::size_t peer = 0; peer < ranks(); ++peer) {
      if (peer != to) add(to, {.code = Code::flush, .peer = peer, .blocking = true, .judged = false});
    }
    joins ? add(to, {.code = Code::join, .peer = from}) : pause(to, from);
    for (std::size_t left = dice_.below(12); left > 0; --left)
      debts_[to].push_back(send(from, to, how == Code::exit ? small_size() : any_size(), !joins));
    if (dice_.one_in(4))
      add(from, {.code = Code::send,
                 .peer = other_than(from),
                 .value = ~1U,
                 .size = small_size(),
                 .judged = false});
    if (how == Code::close && !joins && enough() < longest_payload / 4 && dice_.one_in(4)) {
      // This one can only wait with its sender.
      program_.limits.unexpected_bytes = enough();
      Instruction receive = send(from, to, program_.limits.unexpected_bytes + 1, false);
      receive.value = program_.ranks[from].back().value = from << 32 | numbers_;
      receive.size = program_.limits.unexpected_bytes + 1;
      debts_[to].push_back(receive);
    }
    settle(to, from);
    return how;
  }

  Dice& dice_;
  Program program_;
  std::vector<std::vector<Instruction>> debts_;  // The receives that each rank has put off.
  std::set<std::pair<std::size_t, std::size_t>> initiators_;
  std::map<std::pair<std::size_t, std::size_t>, std::uint64_t> signals_;
  std::uint64_t numbers_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace

Program generate(Dice& dice) { return Generator(dice).run(); }

std::string list(const Program& program) {
  constexpr std::array names{"inject",      "send",       "receive",       "put",      "get",
                             "fetch_add",   "flush",      "call",          "use_zone", "await_signal",
                             "wait_remote", "wait_sends", "wait_receives", "compute",  "join",
                             "close",       "exit",       "abort"};
  std::string text;
  for (std::size_t rank = 0; rank < program.ranks.size(); ++rank) {
    text += fmt::format("rank {}:\n", rank);
    for (const Instruction& it : program.ranks[rank]) {
      text += fmt::format("  {:4} {} peer {} value {:#x} size {}{}{}{}{}{}\n", it.number,
                          names.at(static_cast<std::size_t>(it.code)), it.peer, it.value, it.size,
                          it.blocking ? " blocking" : "", it.any_source ? " any_source" : "",
                          it.fence ? " fence" : "", it.signal ? " signal" : "", it.bad_key ? " bad_key" : "");
    }
  }
  return text;
}

Bytes payload(std::uint64_t number, std::size_t size) {
  constexpr std::size_t starts = 4093;
  static std::array<std::byte, starts + longest_payload> noise;
  [[maybe_unused]] static const bool filled = (Dice(2).fill(noise), true);
  return Bytes(noise).subspan(number * 37 % starts, size);
}

std::uint64_t digest_of(Bytes bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::uint64_t use_zone(MutableBytes zone, std::uint64_t number) {
  const std::uint64_t seen = digest_of(zone);
  std::ranges::copy(payload(number, zone_size - zone_data), &zone[zone_data]);
  return seen;
}

}  // namespace sennit::sim

#include "sim/programs/job.hpp"

#include "base/settings/settings.hpp"
#include "sim/programs/model.hpp"
#include "sim/records.hpp"

namespace sennit::sim {
namespace {

using Code = Instruction::Code;

constexpr HandlerId zone_user{1};

Key key_for(std::size_t user) { return Key{100 + user}; }

/// Close and exit wait for as long as they do by default.
Duration close_timeout() {
  static const Duration timeout = read_settings({}).value().close_timeout;
  return timeout;
}

/// One process, which makes the engine's calls as Endpoint would.
class Rank final : private Log {
 public:
  Rank(const Program& program, std::size_t number, Network& network, Outcomes& outcomes, bool verbose)
      : Log(LogLevel::debug),
        code_(program.ranks[number]),
        number_(number),
        network_(network),
        outcomes_(outcomes),
        verbose_(verbose),
        most_completions_(program.limits.sends) {
    std::vector<std::unique_ptr<Link>> links;
    links.push_back(std::make_unique<SimLink>(network, number, notebook_));
    engine_ = std::make_unique<Engine>(program.limits, static_cast<Log&>(*this), network.dice, network,
                                       std::move(links));
    for (std::size_t other = 0; other < program.ranks.size(); ++other) {
      (void)engine_->add_peer(network.contact(other)).value();
      const MutableBytes zone = zones_.emplace_back(zone_size).bytes();
      notebook_.to_allocate = zone.data();
      const RegionOptions options{.key = key_for(other)};
      (network.dice.one_in(2) ? engine_->expose(zone, options).status()
                              : engine_->allocate(zone_size, options).status())
          .check();
    }
    // Whether a rank stands ready for anything decides whether it extends credit, so one that need not does
    // not.
    for (std::size_t other = 0; other < program.ranks.size(); ++other) {
      const auto does = [&](auto... codes) {
        return std::ranges::any_of(program.ranks[other], [&](const Instruction& it) {
          return it.peer == number && ((it.code == codes) || ...);
        });
      };
      if (does(Code::call))
        engine_->set_handler(zone_user, [this](ActiveMessage& call) { answer(call); }).check();
      if (!does(Code::put, Code::get, Code::fetch_add, Code::call)) engine_->revoke(key_for(other)).check();
    }
  }

  [[nodiscard]] bool ended() const { return engine_ == nullptr; }
  [[nodiscard]] std::size_t position() const { return next_; }
  [[nodiscard]] std::uint64_t current() const { return code_[next_].number; }

  /// Does some instructions, or makes a round of progress in one that waits.
  void step() {
    for (std::size_t left = 1 + network_.dice.below(20); left > 0 && !ended(); --left) {
      if (!attempt(code_[next_])) return;
      ++next_;
      started_ = never;
    }
  }

 private:
  struct Task {
    const Instruction& instruction;
    OwnedBytes source;
    OwnedBytes sink;
    bool over = false;
  };

  void write(LogLevel /*level*/, std::string_view line) override {
    if (verbose_) fmt::print("    rank {}: {}\n", number_, line);
  }

  void answer(ActiveMessage& call) {
    const std::uint64_t seen =
        use_zone(zones_[static_cast<std::size_t>(call.peer)].bytes(), call.data.value_or(0)) ^
        digest_of(call.bytes);
    (void)engine_->reply(call.ticket, std::array{bytes_of(seen)}, {});
  }

  void note(const Instruction& it, Outcome outcome) {
    if (outcome.status == Errc::peer_died) outcome.status = Errc::peer_closed;
    if (verbose_) fmt::print("  rank {} ends {}: {}\n", number_, it.number, describe(outcome.status));
    if (it.judged)
      require(outcomes_.emplace(it.number, outcome).second, "instruction {} ended twice", it.number);
  }

  void file(const Completion& done) {
    require(done.context != nullptr, "an inject or a reply of rank {} failed: {}", number_,
            describe(done.status));
    Task& task = *static_cast<Task*>(done.context);
    const bool brings = done.status == Errc::ok && !task.sink.bytes().empty();
    note(task.instruction, {done.status, brings ? digest_of(task.sink.bytes().first(done.size)) : 0});
    task.over = true;
    task.source.take_back();
    task.sink = {};
  }

  void poll(bool collecting = true) {
    CompletionQueue& completions = engine_->completions();
    std::array<Completion, 4> scratch;
    const auto progress = [&] {
      engine_->progress();
      if (!network_.dice.one_in(3)) engine_->tick(network_.now());
    };
    if (collecting && completions.empty()) {
      for (const Completion& done : completions.collect(scratch, progress)) file(done);
    } else {
      progress();
    }
    while (collecting && !completions.empty()) {
      for (const Completion& done : completions.pop(scratch)) file(done);
    }
  }

  /// Returns whether the instruction is over.
  bool attempt(const Instruction& it) {
    const bool fresh = started_ == never;
    started_ = std::min(started_, network_.now());
    switch (it.code) {
      case Code::use_zone: note(it, {.digest = use_zone(zones_[it.peer].bytes(), it.number)}); return true;
      case Code::await_signal:
        return poll_until(
            [&] { return load<std::uint64_t>(&zones_[it.peer].bytes()[zone_signal]) == it.value; });
      case Code::wait_remote:
        return wait_for([](const Instruction& each) { return each.code > Code::receive || each.fence; });
      case Code::wait_sends: return wait_for([](const Instruction& each) { return each.code == Code::send; });
      case Code::wait_receives:
        return wait_for([](const Instruction& each) { return each.code == Code::receive; });
      case Code::compute: return stay_away_until(network_.now() >= started_ + 1ms * it.value);
      case Code::join: return stay_away_until(!network_.alive(it.peer));
      case Code::close:
      case Code::exit: return close(it.code == Code::close, fresh);
      case Code::abort: return abort(fresh);
      default:
        return post(it) &&
               (!it.blocking || it.code == Code::inject || poll_until([&] { return tasks_.back().over; }));
    }
  }

  template <typename Condition>
  bool poll_until(Condition holds) {
    if (!holds()) poll();
    return holds();
  }

  template <typename Predicate>
  bool wait_for(Predicate wanted) {
    return poll_until([&] {
      return std::ranges::all_of(tasks_,
                                 [&](const Task& task) { return task.over || !wanted(task.instruction); });
    });
  }

  bool stay_away_until(bool over) {
    if (!over && network_.now() >= started_ + 100ms) engine_->stand_in(network_.now());
    return over;
  }

  /// False if it is busy.
  bool post(const Instruction& it) {
    if (!tasks_.empty() && &tasks_.back().instruction == &it) return true;
    const std::size_t room = it.code == Code::receive || it.code == Code::get      ? it.size
                             : it.code == Code::fetch_add || it.code == Code::call ? 8
                                                                                   : 0;
    Task& task = tasks_.emplace_back(
        Task{it, OwnedBytes(payload(it.number, it.code == Code::receive ? 0 : it.size)), OwnedBytes(room)});
    const Status status = submit(task);
    if (status == Errc::busy) {
      tasks_.pop_back();
      poll(engine_->completions().size() >= most_completions_);
      return false;
    }
    if (!status || it.code == Code::inject) file({.context = &task, .status = status.code()});
    return true;
  }

  Status submit(Task& task) {
    const Instruction& it = task.instruction;
    const auto peer = static_cast<Peer>(it.peer);
    const std::array source{Bytes(task.source.bytes())};
    const std::array sink{task.sink.bytes()};
    const std::span<const MutableBytes> results = sink;
    const Key key = key_for(it.bad_key ? 99 : number_);
    RemoteOptions remote{.context = &task, .fence = it.fence};
    if (it.signal) remote.signal = Signal{{key, zone_signal}, 1, true};
    switch (it.code) {
      case Code::inject:
        return engine_->inject_at_once(peer, it.value, source[0], {})
                   ? Status()
                   : engine_->inject(peer, it.value, source[0], {});
      case Code::send: return engine_->send(peer, it.value, source[0], {.context = &task, .fence = it.fence});
      case Code::receive: {
        const Peer from = it.any_source ? any_peer : peer;
        return engine_->receive_at_once(from, it.value, sink[0], {.context = &task})
                   ? Status()
                   : engine_->receive(from, it.value, sink, {.context = &task});
      }
      case Code::put: return engine_->put(peer, {key, it.value}, source, remote);
      case Code::get: return engine_->get(peer, {key, it.value}, sink, remote);
      case Code::fetch_add:
        return engine_->atomic(peer, {key, zone_sum},
                               {AtomicOp::sum, AtomicType::uint64, bytes_of(it.number)}, &results, remote);
      case Code::call:
        return engine_->call(peer, zone_user, source, sink, {.context = &task, .data = it.number});
      default:
        return engine_->flush(
            peer, {.context = &task, .level = network_.dice.pick({Level::arrived, Level::delivered})});
    }
  }

  bool close(bool buffers_valid, bool fresh) {
    if (fresh) closer_ = &engine_->begin_close(buffers_valid);
    poll();
    if (!closer_->advance(network_.now()) && network_.now() < after(started_, close_timeout())) return false;
    (void)engine_->finish_close();
    poll();
    return end();
  }

  /// An abort may lose what has not been delivered, so the rank first waits for that.
  bool abort(bool fresh) {
    static constexpr Instruction flush{.code = Code::flush, .judged = false};
    if (fresh) tasks_.push_back({flush, {}, {}});
    if (!flushing_)
      flushing_ = engine_->flush(any_peer, {.context = &tasks_.back(), .level = Level::delivered}).ok();
    if (!poll_until([&] { return tasks_.back().over; })) return false;
    engine_->abort(false);
    return end();
  }

  bool end() {
    engine_.reset();
    network_.remove_process(number_);
    return true;
  }

  const std::vector<Instruction>& code_;
  std::size_t number_;
  Network& network_;
  Outcomes& outcomes_;
  bool verbose_;
  std::size_t most_completions_;
  Notebook notebook_;
  std::deque<OwnedBytes> zones_;
  std::deque<Task> tasks_;
  std::unique_ptr<Engine> engine_;
  Closer* closer_ = nullptr;
  std::size_t next_ = 0;
  Time started_ = never;
  bool flushing_ = false;
};

/// Time passes ever faster while nothing happens.
void run_to_the_end(std::deque<Rank>& ranks, Network& network) {
  Duration stride{};
  Time last_change = network.now();
  for (std::uint64_t seen = 0; !std::ranges::all_of(ranks, &Rank::ended);) {
    std::uint64_t change = 0;
    for (Rank& rank : ranks) {
      if (!network.dice.one_in(4)) rank.step();
      change += rank.position();
    }
    network.flow();
    change += network.movement();
    if (std::exchange(seen, change) != change) last_change = network.now();
    stride = last_change == network.now() ? 20us : std::min<Duration>(2 * stride, 500ms);
    network.pass(stride);
    if (network.now() - last_change < 100s) continue;
    std::string stuck;
    for (const Rank& rank : ranks) stuck += rank.ended() ? "" : fmt::format(" {}", rank.current());
    require(false, "it finishes in the model, and hangs at instructions{}", stuck);
  }
}

}  // namespace

Verdict run_job(std::uint64_t seed, bool verbose) {
  Dice dice(seed);
  Program program;
  std::optional<Outcomes> expected;
  while (!expected) expected = run_model(program = generate(dice));
  if (verbose) fmt::print("{}", list(program));

  Network network(dice);
  network.faultless = true;
  for (std::size_t rank = 0; rank < program.ranks.size(); ++rank)
    network.add_process(static_cast<std::uint16_t>(rank + 1));
  Outcomes outcomes;
  std::deque<Rank> ranks;
  for (std::size_t rank = 0; rank < program.ranks.size(); ++rank)
    ranks.emplace_back(program, rank, network, outcomes, verbose);
  run_to_the_end(ranks, network);

  for (const auto& [number, wanted] : *expected) {
    const auto found = outcomes.find(number);
    require(found != outcomes.end(), "instruction {} never ended", number);
    require(found->second.status == wanted.status,
            "instruction {} ends with '{}', and in the model with '{}'", number,
            describe(found->second.status), describe(wanted.status));
    require(found->second == wanted, "instruction {} brought other bytes than in the model", number);
  }
  return {network.movement(), network.short_sends};
}

}  // namespace sennit::sim

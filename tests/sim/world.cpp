#include "sim/world.hpp"

#include "link/self/self_link.hpp"

namespace sennit::sim {

using State = Process::State;

World::World(std::uint64_t seed, bool verbose) : records_(seed) {
  records_.verbose = verbose;
  records_.limits = {.credit_bytes = dice_.pick({64, 5000, 40'000}),
                     .credit_envelopes = dice_.pick({1, 4, 16}),
                     .sends = dice_.pick<std::size_t>({2, 8, 1000}),
                     .sends_per_peer = dice_.pick<std::size_t>({1, 4, 64}),
                     .unexpected_bytes = dice_.pick<std::size_t>({2000, 30'000, 1 << 20}),
                     .flood_timeout = 5ms,
                     .spool_bytes = dice_.pick<std::size_t>({1000, 1 << 20}),
                     .stall_warning = dice_.pick<Duration>({forever, 10ms}),
                     .keep_receives = dice_.one_in(2),
                     .peer_events = dice_.one_in(2),
                     .first_count = dice_.pick({0U, -2U, -6U, -20U})};
  odds_of_refusal_ = dice_.pick<std::size_t>({0, 0, 0, 20, 200});
  for (auto port = static_cast<std::uint16_t>(2 + dice_.pick({0, 0, 1, 2, 4})); port > 0; --port)
    start_process(port);
}

void World::start_process(std::uint16_t port) {
  const std::size_t number = network_.add_process(port);
  Process& process = records_.processes.emplace_back(number, dice_.next(), records_.verbose);
  process.contact = network_.contact(number);
  process.call([&] {
    std::vector<std::unique_ptr<Link>> links;
    links.push_back(open_self_link(process.contact));
    links.push_back(std::make_unique<SimLink>(network_, number, process.notebook));
    process.engine = std::make_unique<Engine>(records_.limits, process, dice_, network_, std::move(links));
  });
  workload_.install_handler(process);
  process.heap.odds_of_refusal = odds_of_refusal_;
}

void World::step(Process& process) {
  const Time now = network_.now();
  if (process.engine == nullptr) return;
  if (now < process.stalled_until) {
    // A stall is a program that computes, or a process that is stopped.
    if (!process.running() || dice_.one_in(2)) return;
    process.has_been_away = true;
    return process.call([&] { process.engine->stand_in(now); });
  }
  process.call([&] { process.engine->progress(); });
  process.has_been_away &= process.heap.has_refused;
  const bool ticks = !dice_.one_in(3);
  if (ticks) process.call([&] { process.engine->tick(now); });
  require(process.complaint.empty(), "{}", process.complaint);
  if (process.state != State::exiting) audit_.collect(process);
  if (process.running()) {
    for (const Op* op : process.open)
      require(!ticks || now < op->deadline || process.heap.has_refused, "operation {} outlived its deadline",
              op->number);
  } else if (process.closer->advance(now) || now >= process.close_deadline) {
    finish_close(process);
  }
}

void World::begin_close(Process& process, Duration timeout, bool at_exit) {
  if (records_.verbose) fmt::print("process {} {}\n", process.number, at_exit ? "exits" : "closes");
  process.state = at_exit ? State::exiting : State::closing;
  process.has_begun_close = true;
  process.close_deadline = after(network_.now(), timeout);
  process.heap.odds_of_refusal = 0;
  process.closer = &process.engine->begin_close(!at_exit);
  for (Zone& zone : records_.zones) {
    if (zone.owner == &process) zone.revoke();
  }
  if (!at_exit) return audit_.collect(process);
  for (Op* op : process.open) {
    op->source.take_back();
    op->sink.take_back();
  }
}

void World::finish_close(Process& process) {
  const bool at_exit = process.state == State::exiting;
  const CloseReport report = process.engine->finish_close().value();
  if (!at_exit) audit_.collect(process);
  audit_.on_closed(process, report, at_exit);
  end_process(process, State::closed);
}

void World::end_process(Process& process, State how) {
  if (records_.verbose) fmt::print("process {} ends\n", process.number);
  process.state = how;
  process.engine.reset();
  network_.remove_process(process.number);
}

void World::stall(Process& process, Process& /*other*/) {
  process.stalled_until = network_.now() + dice_.pick<Duration>({1ms, 20ms, 60s});
}

/// In one direction, and for a while.
void World::partition(Process& process, Process& other) {
  network_.pipe(process.number, other.number).held_until =
      network_.now() + dice_.pick<Duration>({1ms, 20ms, 20s});
}

void World::cut(Process& process, Process& other) {
  if (&process == &other || network_.character.shared_memory) return;
  if (records_.verbose) fmt::print("processes {} and {} are cut apart\n", process.number, other.number);
  network_.cut(process.number, other.number, dice_.pick({Errc::peer_died, Errc::peer_unreachable}));
}

void World::kill(Process& process, Process& /*other*/) {
  if (process.engine != nullptr) end_process(process, State::killed);
}

void World::close(Process& process, Process& /*other*/) {
  if (process.running()) begin_close(process, dice_.pick<Duration>({0s, 3ms, 100s, 100s}), dice_.one_in(4));
}

void World::restart(Process& process, Process& /*other*/) {
  const auto holds_port = [&](const Process& each) {
    return each.engine != nullptr && each.contact.port == process.contact.port;
  };
  if (records_.processes.size() < 9 && std::ranges::none_of(records_.processes, holds_port))
    start_process(process.contact.port);
}

void World::work_amid_faults() {
  std::vector<Fault> faults{&World::restart, &World::restart};
  for (const Fault fault : {&World::stall, &World::partition, &World::cut, &World::kill, &World::close})
    faults.insert(faults.end(), dice_.pick<std::size_t>({0, 0, 1, 3}), fault);
  const auto odds_of_fault = dice_.pick<std::size_t>({20, 100});
  const auto odds_of_work = dice_.pick<std::size_t>({1, 2, 6});
  const auto anyone = [&]() -> Process& {
    return records_.processes[dice_.below(records_.processes.size())];
  };
  for (auto steps = dice_.pick<std::size_t>({20, 150, 150, 400, 1000}); steps > 0; --steps) {
    Process& process = anyone();
    if (process.running() && network_.now() >= process.stalled_until && dice_.one_in(odds_of_work))
      workload_.act(process);
    step(anyone());
    network_.flow();
    network_.pass(1us * dice_.below(dice_.one_in(20) ? 20'000 : 200));
    if (dice_.one_in(odds_of_fault)) (this->*faults[dice_.below(faults.size())])(process, anyone());
  }
}

void World::end_faults() {
  for (Process& process : records_.processes) process.heap.odds_of_refusal = 0;
  // Those that are not stalled see the whole of each stall and partition, which must cause no error.
  for (const Time end = network_.now() + 61s; network_.now() < end; network_.pass(7s)) {
    for (Process& process : records_.processes) step(process);
  }
}

/// Until `done` has held, and the network has been idle, for longer than any of the engine's waits.
template <typename Condition>
void World::run_until(const char* what, bool obliging, Condition done) {
  for (int quiet = 0, idle = 0; quiet < 24;) {
    const std::size_t posted = records_.ops.size();
    for (Process& process : records_.processes) {
      if (obliging && process.running()) workload_.oblige(process);
      step(process);
    }
    network_.flow();
    const bool still = network_.idle() && records_.ops.size() == posted;
    network_.pass(still ? 30ms : 50us);
    quiet = done() && still ? quiet + 1 : 0;
    if (++idle < 100'000) continue;
    for (const Process& process : records_.processes) {
      for (const Op* op : process.open)
        require(process.engine == nullptr || op->kind == Operation::receive || op->kind == Operation::watch,
                "operation {} never ended", op->number);
    }
    require(false, "{} never ended", what);
  }
}

void World::settle() {
  const auto stays = [](const Op* op) {
    return op->kind == Operation::receive || op->kind == Operation::watch;
  };
  run_until("the work", true, [&] {
    return std::ranges::all_of(records_.processes, [&](const Process& process) {
      if (!process.running()) return process.engine == nullptr;
      return process.claims.empty() && process.tickets.empty() && process.engine->load().sends == 0 &&
             std::ranges::all_of(process.open, stays);
    });
  });
  audit_.check_that_the_dead_are_known();
  audit_.check_deliveries();
  for (Process& process : records_.processes) {
    if (!process.running()) continue;
    while (!process.open.empty()) {
      Op& op = *process.open[0];
      workload_.cancel(op, false);
      require(op.outcome.has_value(), "receive {} matched and never ended", op.number);
    }
    const Engine::Load load = process.engine->load();
    require(load.receives == 0 && load.held_bytes == 0, "process {} holds what nobody can receive",
            process.number);
  }
}

/// Each sender must have all of its credit back.
void World::spend_all_credit() {
  const Limits& limits = records_.limits;
  const std::size_t size =
      std::min(max_inject_size, static_cast<std::size_t>(limits.credit_bytes / limits.credit_envelopes));
  std::map<std::pair<std::size_t, std::size_t>, std::int64_t> left;
  for (Process& process : records_.processes) {
    if (!process.running()) continue;
    process.engine->set_handler(HandlerId{1}, {}).check();  // It would earn overdrafts, as would these.
    for (Zone& zone : records_.zones) {
      if (zone.owner == &process && process.engine->revoke(zone.key)) zone.revoke();
    }
    for (const auto& [other, peer] : process.peers) {
      if (records_.in_touch(process, records_.processes[other]) && dice_.one_in(2))
        left[{process.number, other}] = limits.credit_envelopes;
    }
  }
  run_until("a sender's wait for credit", false, [&] {
    bool done = true;
    for (auto& [ends, count] : left) {
      Process& from = records_.processes[ends.first];
      while (count > 0 && workload_.send_copy(from, records_.processes[ends.second], size)) --count;
      done &= count == 0 && from.open.empty();
    }
    return done;
  });
}

void World::close_all() {
  for (Process& process : records_.processes) {
    if (process.running()) begin_close(process, forever, false);
    if (dice_.one_in(2)) step(process);
  }
  run_until("close", false, [&] {
    return std::ranges::none_of(records_.processes,
                                [](const Process& each) { return each.engine != nullptr; });
  });
}

std::uint64_t World::run() {
  work_amid_faults();
  end_faults();
  settle();
  spend_all_credit();
  settle();
  close_all();
  audit_.check_remains();
  return audit_.fingerprint();
}

}  // namespace sennit::sim

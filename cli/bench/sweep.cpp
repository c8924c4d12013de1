#include "bench/sweep.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include "bench/cases.hpp"
#include "bench/party.hpp"
#include "bench/process.hpp"
#include "measure/patterns/one_way.hpp"
#include "measure/pinning.hpp"
#include "support/failure.hpp"

namespace cli {
namespace {

/// On a terminal each point replaces the last. Elsewhere there is a line for each case.
void show_progress(const Plan& plan, std::size_t index, const Series& series, std::uint64_t at) {
  const std::string line = fmt::format("[{}/{}] {}", index + 1, plan.cases.size(), series.name);
  if (isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "{}{} {} {}\033[K\n", series.points.empty() && index == 0 ? "" : "\033[A", line,
               series.axis, series.label(at));
  } else if (series.points.empty()) {
    fmt::print(stderr, "{}\n", line);
  }
}

/// Returns the number of points that were disturbed.
std::size_t measure_cases(const Party& party, const Plan& plan, std::vector<Series>& found) {
  std::size_t disturbed = 0;
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    const Case& which = case_named(plan.cases[index]);
    Series& series = found.emplace_back(which.blank);
    for (const std::uint64_t at : which.points_in(plan)) {
      if (party.side.leader) show_progress(plan, index, series, at);
      // A latency has a warm-up and two passes.
      const Watchdog watchdog(3 * plan.seconds + plan.timeout);
      Reading reading = which.measure(party, at);
      // After this neither polls the transport, so either may close it.
      party.side.control.barrier();
      series.points.push_back({at, std::move(reading.values)});
      if (reading.disturbed) ++disturbed;
    }
  }
  return disturbed;
}

Results sweep(Session& session, const Plan& plan, bool leader) {
  std::optional<Watchdog> setting_up(plan.timeout);
  // The first two cores are the pair, as in the other benchmarks. Senders get the follower's last.
  std::vector<std::size_t> cores = bench::allowed_cores();
  if (cores.size() > 1) std::rotate(cores.begin() + 1, cores.begin() + 2, cores.end());
  const std::size_t core = leader ? cores.front() : cores.back();
  bench::pin_to(core);

  bench::ApiTransport transport(measured_options());
  transport.connect(session.control());
  transport.watch_peer();
  const Party party{{leader, session.control()}, session, transport, cores, plan.seconds};
  bench::greet(transport, party.side);

  Results results{.sennit = std::string(sennit::version()),
                  .date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
                  .hosts = {host_name(), session.exchange_text(host_name())},
                  .link = std::string(transport.link()),
                  .seconds = plan.seconds,
                  .notes = {},
                  .series = {}};
  const bool one_host = results.hosts[0] == results.hosts[1];
  const bool one_core = session.control().exchange(core) == core && one_host;
  setting_up.reset();
  if (one_host) results.hosts.pop_back();
  if (leader) fmt::print(stderr, "Measuring over {}\n", results.link);

  const std::size_t disturbed = measure_cases(party, plan, results.series);
  if (one_core) {
    results.notes.emplace_back(
        "Both processes ran on one core, so the figures mostly show the cost of switching.");
  } else if (disturbed > 0) {
    results.notes.push_back(
        fmt::format("Other work took over a fifth of a core during {} of the points.", disturbed));
  }
  if (one_host && std::ranges::count(plan.cases, "many-to-one") > 0 && plan.senders.back() >= cores.size()) {
    results.notes.push_back(
        fmt::format("Many-to-one has more processes than cores when senders >= {}.", cores.size()));
  }
  return results;
}

void propose(Session& session, const Plan& plan) {
  const Watchdog watchdog(plan.timeout);
  session.exchange_text(encode_plan(plan));
  const std::string objection = session.exchange_text("");
  if (!objection.empty()) throw Failure(Exit::bad_input, "the listener refused the plan: " + objection);
}

Plan consider(Session& session, double wait) {
  const Watchdog watchdog(wait);
  const std::string proposal = session.exchange_text("");
  Plan plan;
  std::string objection;
  try {
    plan = decode_plan(proposal);
  } catch (const std::exception& error) {
    objection = std::string(error.what()).substr(0, sennit::max_inject_size);
  }
  session.exchange_text(objection);
  if (!objection.empty()) throw Failure(Exit::bad_input, "refused the client's plan: " + objection);
  return plan;
}

}  // namespace

Results lead(Session& session, const Plan& plan) {
  propose(session, plan);
  return sweep(session, plan, true);
}

void follow(Session& session, double wait) { sweep(session, consider(session, wait), false); }

}  // namespace cli

// `sennit check`.

#include <fmt/chrono.h>

#include "check/attempt.hpp"
#include "check/verdicts.hpp"
#include "subcommands.hpp"
#include "support/output_file.hpp"
#include "support/seconds.hpp"

namespace cli {
namespace {

constexpr const char* kCheckFooter =
    R"(Start two ranks on each host, with the job's settings and modules. It tries the promises and measures the speed of
each link and each RDMA port, between each host and its two neighbours. The report has host names and IP
addresses but no key, and is meant to be attached to a bug.

Examples:
  mpirun --map-by ppr:2:node sennit check
  srun --mpi=pmix --ntasks-per-node 2 sennit check
  SENNIT_KEY=... sennit check --meet node1:7000 --ranks 4    each rank, under a launcher without PMI or PMIx

Exit codes: 0 nothing failed, though there may be warnings; 1 a check failed; 2 a bad option; 3 a rank is absent.)";

struct CheckOptions {
  std::string report = "sennit-check.json";
  std::string meet;
  std::size_t ranks = 0;
  sennit::Duration each = std::chrono::milliseconds(100);
  sennit::Duration timeout = std::chrono::seconds(60);
};

/// Each host's first rank looks at it. Only rank 0 gets the result.
std::vector<Survey> survey_hosts(Job& job, sennit::Duration timeout) {
  const std::vector<std::string> names = job.broadcast(job.gather(host_name()));
  Json own;
  if (std::cmp_equal(std::ranges::find(names, host_name()) - names.begin(), job.rank())) {
    Survey survey = survey_host(timeout);
    for (std::size_t rank = 0; rank < names.size(); ++rank) {
      if (names[rank] == survey.name) survey.ranks.push_back(rank);
    }
    own = survey;
  }
  std::vector<Json> all = job.gather(own);
  std::erase(all, nullptr);
  return Json(all);
}

std::vector<Outcome> try_routes(Job& job, const std::vector<Survey>& hosts, const CheckOptions& options) {
  const std::vector<std::vector<Route>> rounds = job.broadcast(schedule(hosts));
  std::vector<Outcome> outcomes;
  for (const std::vector<Route>& round : rounds) {
    if (job.rank() == 0) remark(fmt::format("round {} of {}", &round - rounds.data() + 1, rounds.size()));
    const auto own = std::ranges::find_if(
        round, [&](const Route& each) { return std::ranges::count(each.ranks, job.rank()) > 0; });
    const double seconds = std::chrono::duration<double>(options.each).count();
    const std::vector<Json> all =
        job.gather(own != round.end() ? attempt(job, *own, seconds, options.timeout) : Json());
    for (const Route& route : all.empty() ? std::vector<Route>() : round)
      outcomes.push_back({route, {all[route.ranks[0]], all[route.ranks[1]]}});
    job.broadcast(nullptr);
  }
  std::ranges::stable_sort(outcomes, {}, [](const Outcome& each) { return each.route.name(); });
  return outcomes;
}

bool conclude(const std::vector<Survey>& hosts, const std::vector<Outcome>& outcomes,
              const OutputFile& file) {
  print_text(speed_table(hosts, outcomes) + '\n');
  Report report(false);
  judge(hosts, outcomes, report);
  const bool ok = report.finish();
  Json routes = Json::array();
  for (const Outcome& each : outcomes) routes.emplace_back(each.route)["ends"] = each.ends;
  const Json whole{{"format", 1},
                   {"version", sennit::version()},
                   {"date", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
                   {"ok", ok},
                   {"findings", report.entries()},
                   {"hosts", hosts},
                   {"routes", routes}};
  file.write(to_text(whole, 2) + '\n');
  return ok;
}

bool check_cluster(const CheckOptions& options) {
  Job job =
      options.meet.empty() ? Job::launched() : Job::meeting_at(options.meet, options.ranks, options.timeout);
  if (job.size() < 2)
    throw Failure(Exit::bad_input,
                  "it needs at least two ranks: start it with mpirun, mpiexec or srun, or give --meet. For "
                  "one host alone, "
                  "there is `sennit doctor`");
  const std::optional<OutputFile> file =
      job.rank() == 0 ? std::optional(OutputFile(options.report)) : std::nullopt;
  const std::vector<Survey> hosts = survey_hosts(job, options.timeout);
  const std::vector<Outcome> outcomes = try_routes(job, hosts, options);
  const bool ok = file && conclude(hosts, outcomes, *file);
  if (file) print_line("The report is in " + options.report);
  // A launcher may end the job as soon as one rank has failed.
  return job.broadcast(ok);
}

}  // namespace

void add_check(CLI::App& app) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App& check =
      *app.add_subcommand("check", "Try a cluster's links under its launcher, and save a report");
  check.footer(kCheckFooter);
  check.add_option("--report", options->report, "Where rank 0 saves it [sennit-check.json]")
      ->type_name("FILE");
  CLI::Option* meet = check.add_option("--meet", options->meet, "Meet at this port of one of the hosts")
                          ->type_name("HOST:PORT");
  CLI::Option* ranks = check.add_option("--ranks", options->ranks, "How many meet there, from 2 to 65536")
                           ->check(CLI::Range(2, 65536).description(""))
                           ->type_name("N");
  meet->needs(ranks);
  ranks->needs(meet);
  add_seconds(check, "--seconds", options->each, "How long to measure each figure");
  add_seconds(check, "--timeout", options->timeout, "How long each step may take");
  check.callback([=] {
    if (!check_cluster(*options)) std::exit(static_cast<int>(Exit::failed));
  });
}

}  // namespace cli

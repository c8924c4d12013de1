// `sennit inspect`.

#include <fmt/format.h>

#include <charconv>
#include <sstream>

#include "snapshot_json.hpp"
#include "snapshot_metrics.hpp"
#include "subcommands.hpp"
#include "support/failure.hpp"
#include "support/seconds.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

constexpr const char* kInspectFooter =
    R"(For each endpoint of the process: its traffic with each peer, its posted receives, the messages that nothing
has matched, and its unfinished sends. The process must be your own, and inside a call that makes progress,
as a rank is while it waits for a message. Inspect a job that hangs before you end it: SENNIT_REPORT=on
logs the same at a normal exit, but not when a signal kills the process.

Examples:
  sennit inspect 4242
  for pid in $(pgrep -x app); do sennit inspect $pid; done

Exit codes: 0 success, 1 the process may not be inspected from here, 2 a bad option,
3 there is no such process or endpoint, or none answered.)";

struct InspectOptions {
  std::string pid;
  sennit::Duration timeout = std::chrono::seconds(2);
  bool json = false;
  bool prometheus = false;
};

int pid_in(const std::string& typed) {
  const std::string_view text = trimmed(typed);
  int pid = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), pid);
      error != std::errc() || end != text.end() || pid <= 0)
    throw Failure(Exit::bad_input, fmt::format("PID must be the number of one process, and not {:?}", typed));
  return pid;
}

void inspect_process(const InspectOptions& options) {
  const int pid = pid_in(options.pid);
  const auto answers = sennit::inspect(pid, options.timeout);
  Json endpoints = Json::array();
  const auto give_up = [&](Exit code, const std::string& why) {
    if (options.json) print_json({{"pid", pid}, {"endpoints", endpoints}, {"error", why}});
    return Failure(code, why);
  };
  if (!answers)
    throw give_up(answers.status() == sennit::Errc::not_found ? Exit::no_peer : Exit::failed,
                  std::string(answers.status().message()));
  std::vector<sennit::Snapshot> snapshots;
  for (const sennit::Result<sennit::Snapshot>& answer : *answers) {
    if (!answer) continue;
    snapshots.push_back(*answer);
    endpoints.push_back(json_of(*answer));
    std::istringstream lines(options.json || options.prometheus ? "" : answer->to_string());
    for (std::string line; std::getline(lines, line);) print_line(line);
  }
  if (endpoints.empty())
    throw give_up(Exit::no_peer,
                  fmt::format("process {} gave no answer: {}", pid, answers->front().status().message()));
  // Open MPI has one for windows, which it leaves alone until there is a window.
  const std::size_t silent = answers->size() - endpoints.size();
  if (options.json) return print_json({{"pid", pid}, {"endpoints", endpoints}, {"silent", silent}});
  if (options.prometheus) print_text(metrics_of(pid, snapshots));
  if (silent > 0) remark(fmt::format("endpoints that are not being polled, and gave no answer: {}", silent));
}

}  // namespace

void add_inspect(CLI::App& app) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App& inspect = *app.add_subcommand("inspect", "Show what a running process is waiting for");
  inspect.footer(kInspectFooter);
  inspect.add_option("PID", options->pid, "A rank, and not its launcher")->required()->type_name("");
  add_seconds(inspect, "--timeout", options->timeout, "How long each endpoint has to answer");
  CLI::Option* json = inspect.add_flag("--json", options->json, "Print JSON");
  inspect.add_flag("--prometheus", options->prometheus, "Print the counters in Prometheus's text format")
      ->excludes(json);
  inspect.callback([=] { inspect_process(*options); });
}

}  // namespace cli

// `sennit inspect`.

#include <fmt/format.h>

#include "failure.hpp"
#include "seconds.hpp"
#include "snapshot_json.hpp"
#include "subcommands.hpp"
#include "text.hpp"

namespace cli {
namespace {

constexpr const char* kInspectFooter =
    R"(For each endpoint of the process: its traffic with each peer, its posted receives, the messages that nothing
has matched, and its unfinished sends. The process must be your own, and inside a call that makes progress,
as a rank is while it waits for a message. SENNIT_REPORT=on logs the same at exit.

Examples:
  sennit inspect 4242
  for pid in $(pgrep -x app); do sennit inspect $pid; done

Exit codes: 0 success, 1 the process may not be inspected from here, 2 a bad option,
3 there is no such process or endpoint, or none answered.)";

struct InspectOptions {
  int pid = 0;
  sennit::Duration timeout = std::chrono::seconds(2);
  bool json = false;
};

void inspect_process(const InspectOptions& options) {
  const auto answers = sennit::inspect(options.pid, options.timeout);
  if (!answers)
    throw Failure(answers.status() == sennit::Errc::not_found ? Exit::no_peer : Exit::failed,
                  std::string(answers.status().message()));
  Json endpoints = Json::array();
  std::string_view silence;
  std::size_t silent = 0;
  for (const sennit::Result<sennit::Snapshot>& answer : *answers) {
    if (!answer) {
      silence = answer.status().message();
      ++silent;
    }
    if (options.json) {
      endpoints.push_back(answer ? json_of(*answer) : Json{{"error", silence}});
    } else if (answer) {
      std::istringstream lines(answer->to_string());
      for (std::string line; std::getline(lines, line);) print_line(line);
    }
  }
  if (options.json) print_json({{"pid", options.pid}, {"endpoints", endpoints}});
  if (silent == answers->size())
    throw Failure(Exit::no_peer, fmt::format("process {} gave no answer: {}", options.pid, silence));
  // Open MPI has one for windows, which it leaves alone until there is a window.
  if (silent > 0)
    fmt::print(stderr, "sennit: {} of {} endpoints are not being polled, and gave no answer\n", silent,
               answers->size());
}

}  // namespace

void add_inspect(CLI::App& app) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App& inspect = *app.add_subcommand("inspect", "Show what a running process is waiting for");
  inspect.footer(kInspectFooter);
  inspect.add_option("PID", options->pid, "A rank, and not its launcher")->required()->type_name("");
  add_seconds(inspect, "--timeout", options->timeout, "How long each endpoint has to answer");
  inspect.add_flag("--json", options->json, "Print JSON");
  inspect.callback([=] { inspect_process(*options); });
}

}  // namespace cli

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <optional>

#include "bench/cases.hpp"
#include "bench/meeting.hpp"
#include "bench/output/html.hpp"
#include "bench/output/json.hpp"
#include "bench/output/table.hpp"
#include "subcommands.hpp"
#include "support/failure.hpp"
#include "support/output_file.hpp"

namespace cli {
namespace {

constexpr std::string_view kBenchFooter = R"(
Lists are separated by commas or spaces, and hold up to 64 values. Units are powers of 1,024.

Examples:
  sennit bench                                        this host, in about 20 s
  SENNIT_LINKS=tcp sennit bench --cases latency,rate --sizes 8,64k
  sennit bench --json run.json --html run.html
  sennit bench --from run.json --html run.html        report again
  SENNIT_KEY=... sennit bench --listen :7000          on node1
  SENNIT_KEY=... sennit bench --connect node1:7000    on node2, whose options govern

Exit codes: 0 success, 1 a measurement or a payload check failed, 2 a bad option, setting or file,
3 the other side is absent, has gone or has stopped answering.)";

struct BenchOptions {
  std::string cases = "all";
  std::string sizes = "8,64,256,1k,4k,16k,64k,256k,1M,4M";
  std::string depths = "10,100,1000,10000";
  std::string senders = "1,2,4,8,16";
  double seconds = 0.15;
  double timeout = 30;
  double wait = 60;
  std::string listen, connect, from, json, html;
};

std::vector<std::string> chosen_cases(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::ranges::replace(list, '_', '-');
  std::istringstream words(CLI::detail::to_lower(list));
  std::set<std::string> names;
  for (std::string word; words >> word;) names.insert(word == "all" ? word : case_named(word).blank.name);
  std::vector<std::string> in_order;
  for (const Case& each : all_cases()) {
    if (names.contains("all") || names.contains(each.blank.name)) in_order.push_back(each.blank.name);
  }
  return in_order;
}

Results obtain_results(const BenchOptions& options) {
  if (!options.from.empty()) return load_results(options.from);
  const Plan plan{chosen_cases(options.cases),
                  parse_quantities("--sizes", options.sizes),
                  parse_quantities("--depths", options.depths),
                  parse_quantities("--senders", options.senders),
                  options.seconds,
                  options.timeout};
  check_plan(plan);
  return options.connect.empty() ? measure_here(plan) : measure_with(options.connect, plan, options.wait);
}

void refuse_same_file(const std::string& page, const std::string& results) {
  const auto place = [](const std::string& path) {
    std::error_code unknown;
    const std::filesystem::path real = weakly_canonical(std::filesystem::absolute(path), unknown);
    return unknown ? path : real.string();
  };
  if (page.empty() || results.empty() || place(page) != place(results)) return;
  throw Failure(Exit::bad_input, fmt::format("--html would overwrite the results in {}", results));
}

void run_bench(const BenchOptions& options) {
  check_range("--wait", options.wait, 0.1, 86400.0);
  if (!options.listen.empty()) return serve_at(options.listen, options.wait);
  refuse_same_file(options.html, options.json);
  refuse_same_file(options.html, options.from);
  std::vector<std::pair<OutputFile, std::string (*)(const Results&)>> reports;
  if (options.json != "-" && options.html != "-") reports.emplace_back("-", table_of);
  if (!options.json.empty()) reports.emplace_back(options.json, json_of);
  if (!options.html.empty()) reports.emplace_back(options.html, html_of);

  const Results results = obtain_results(options);
  // One report that cannot be written should not cost the others.
  std::signal(SIGPIPE, SIG_IGN);
  std::optional<Failure> failure;
  for (const auto& [file, render] : reports) {
    try {
      file.write(render(results));
    } catch (const Failure& error) {
      failure = error;
    }
  }
  if (failure) throw Failure(*failure);
}

std::string bench_footer() {
  std::string text = "Cases:\n";
  for (const Case& each : all_cases())
    text += fmt::format("  {:15}{}\n", each.blank.name, each.blank.description);
  return text.append(kBenchFooter);
}

}  // namespace

void add_bench(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& bench = *app.add_subcommand("bench", "Measure Sennit on this host, or between two");
  bench.footer(bench_footer());

  const auto add_list = [&](const char* name, std::string& list, const char* help) {
    return bench.add_option(name, list, fmt::format("{} [{}]", help, list))
        ->type_name("LIST")
        ->expected(1, -1)
        ->allow_extra_args()
        ->join(' ');
  };
  const auto add_time = [&](const char* name, double& seconds, const char* help) {
    return bench.add_option(name, seconds, fmt::format("{} [{}]", help, seconds))->type_name("SECONDS");
  };
  const auto add_text = [&](const char* name, const char* type, std::string& text, const char* help) {
    return bench.add_option(name, text, help)->type_name(type)->check([](const std::string& given) {
      return given.empty() ? "it is empty" : "";
    });
  };
  const std::array planning{
      add_list("--cases", options->cases, "What to measure"),
      add_list("--sizes", options->sizes, "Message sizes, 1 B to 256 MiB"),
      add_list("--depths", options->depths, "Posted receives in `matching`, up to 1000000"),
      add_list("--senders", options->senders, "Processes in `many-to-one`, up to 64"),
      add_time("--seconds", options->seconds, "How long to measure each point, 0.001 to 60"),
      add_time("--timeout", options->timeout, "How long a point may overrun, 1 to 3600"),
      add_text("--connect", "HOST:PORT", options->connect, "Measure against that listener")};
  CLI::Option* listen = add_text("--listen", "HOST:PORT", options->listen, "Serve one --connect, and exit");
  add_time("--wait", options->wait, "How long the other side has to appear, 0.1 to 86400");
  CLI::Option* json = add_text("--json", "FILE", options->json, "Save the results; - is standard output");
  CLI::Option* html = add_text("--html", "FILE", options->html, "Draw a page of plots; - is standard output");
  CLI::Option* from = add_text("--from", "FILE", options->from, "Report saved results, without measuring");

  // CLI11's own `excludes` gives no reason, and crowds the help.
  const auto exclude = [](const CLI::Option* mode, const CLI::Option* other, std::string_view why) {
    if (mode->empty() || other->empty()) return;
    throw Failure(Exit::bad_input,
                  fmt::format("{} does not go with {}: {}", other->get_name(), mode->get_name(), why));
  };
  bench.callback([=] {
    for (const CLI::Option* option : planning) {
      exclude(listen, option, "the side that connects chooses what to measure");
      exclude(from, option, "saved results are reported whole, and nothing is measured");
    }
    for (const CLI::Option* option : {json, html, from})
      exclude(listen, option, "the side that connects reports");
    run_bench(*options);
  });
}

}  // namespace cli

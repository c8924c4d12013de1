#include "common/options.hpp"

#include <CLI/CLI.hpp>
#include <cstdlib>

namespace bench {
namespace {

// Buffers are faulted in at once, so a slip of the unit must not exhaust the memory.
constexpr std::size_t kLargestSize = std::size_t{1} << 30;

constexpr const char* kCaseHelp =
    "latency: half a round trip. rate, bandwidth: windows of 64 with an ack. exchange: windows both ways.\n"
    "reverse: deep matching. put, get, fetch-add: one at a time. overlap: a sender that computes for 20 ms";

CLI::Option* in_bytes(CLI::Option* option) {
  return option->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(std::size_t{0}, kLargestSize).description(""));
}

void declare(CLI::App& app, Options& options, std::string& case_name, const Usage& usage) {
  Work& work = options.work;
  if (!usage.subject_name.empty()) {
    CLI::Option* subject =
        app.add_option(usage.subject_name, options.subject, usage.subject_help)->required();
    if (!usage.subjects.empty()) subject->check(CLI::IsMember(usage.subjects));
  }
  app.add_option("case", case_name, kCaseHelp)
      ->required()
      ->check(CLI::IsMember(std::vector<std::string>(kCaseNames.begin(), kCaseNames.end())));
  in_bytes(app.add_option("--size", options.sizes,
                          "Bytes per message, such as 8,64KiB [8; 1MiB for bandwidth, exchange and overlap]"))
      ->delimiter(',');
  in_bytes(app.add_option("--span", work.span, "Rate, bandwidth: rotate through buffers of this total size"));
  app.add_option("--depth", work.depth, "Reverse: the receives posted at once")
      ->capture_default_str()
      ->check(CLI::Range(1, 1000000));
  app.add_flag("--percentiles", work.percentiles, "Latency: also time round trips one by one");
  if (usage.has_idle_peers) {
    app.add_option("--idle-peers", options.idle_peers, "Connected, silent peers that each side has besides")
        ->check(CLI::Range(0, 1024));
  }
  app.add_option("--seconds", work.seconds, "How long to measure each size, after the warm-up")
      ->capture_default_str()
      ->check(CLI::Range(0.001, 3600.0));
  app.add_option("--timeout", options.timeout,
                 "Seconds after which to give up [20 + twice the time asked for]")
      ->check(CLI::Range(1, 86400));
}

void complete(Options& options, const std::string& case_name) {
  Work& work = options.work;
  work.which = static_cast<Case>(std::ranges::find(kCaseNames, case_name) - kCaseNames.begin());
  const bool bulk =
      work.which == Case::bandwidth || work.which == Case::exchange || work.which == Case::overlap;
  if (options.sizes.empty()) options.sizes.push_back(bulk ? 1 << 20 : 8);
  if (work.span != 0 && work.which != Case::rate && work.which != Case::bandwidth) {
    throw CLI::ValidationError("--span", "it is only for rate and bandwidth");
  }
  if (work.which == Case::reverse && work.depth * std::ranges::max(options.sizes) > kLargestSize) {
    throw CLI::ValidationError("--depth", "its buffers would take over 1 GiB");
  }
  const double seconds = work.seconds * static_cast<double>(options.sizes.size());
  if (options.timeout == 0) options.timeout = 20 + static_cast<unsigned>(2 * seconds);
}

}  // namespace

Options parse_options(int argc, char** argv, const Usage& usage) {
  Options options;
  std::string case_name;
  CLI::App app(usage.description);
  declare(app, options, case_name, usage);
  try {
    app.parse(argc, argv);
    complete(options, case_name);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  return options;
}

}  // namespace bench

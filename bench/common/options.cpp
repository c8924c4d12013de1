#include "common/options.hpp"

#include <CLI/CLI.hpp>
#include <array>
#include <cstdlib>

namespace bench {
namespace {

constexpr std::array<std::string_view, 3> kCaseNames{"latency", "rate", "bandwidth"};
// Buffers are faulted in at once, so a slip of the unit must not exhaust the memory.
constexpr std::size_t kLargestSize = std::size_t{1} << 30;

}  // namespace

std::string_view name_of(Case which) { return kCaseNames.at(static_cast<std::size_t>(which)); }

Options parse_options(int argc, char** argv, const Usage& usage) {
  Options options;
  std::string case_name;
  CLI::App app(usage.description);
  CLI::Option* subject = app.add_option(usage.subject_name, options.subject, usage.subject_help)->required();
  if (!usage.subjects.empty()) subject->check(CLI::IsMember(usage.subjects));
  app.add_option("case", case_name, "Half a round trip in ns, or windows of 64 in M/s or in GB/s")
      ->required()
      ->check(CLI::IsMember(std::vector<std::string>(kCaseNames.begin(), kCaseNames.end())));
  const CLI::Option* size =
      app.add_option("--size", options.size, "Bytes per message, such as 64KiB [8; 1MiB for bandwidth]")
          ->transform(CLI::AsSizeValue(false).description(""))
          ->check(CLI::Range(std::size_t{0}, kLargestSize).description(""));
  app.add_option("--seconds", options.seconds, "How long to measure, after the warm-up")
      ->capture_default_str()
      ->check(CLI::Range(0.001, 3600.0));
  const CLI::Option* timeout =
      app.add_option("--timeout", options.timeout, "Seconds after which to give up [20 + twice --seconds]")
          ->check(CLI::Range(1, 86400));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  options.which = static_cast<Case>(std::ranges::find(kCaseNames, case_name) - kCaseNames.begin());
  if (size->empty()) options.size = options.which == Case::bandwidth ? 1 << 20 : 8;
  if (timeout->empty()) options.timeout = 20 + static_cast<unsigned>(2 * options.seconds);
  return options;
}

}  // namespace bench

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

enum class Case { latency, rate, bandwidth };

std::string_view name_of(Case which);

/// Messages per acknowledgement in the rate and bandwidth cases.
inline constexpr std::size_t kWindow = 64;

struct Options {
  std::string subject;  ///< What to measure: a provider or a limit.
  Case which = Case::latency;
  std::size_t size = 0;
  double seconds = 0.2;
  unsigned timeout = 0;
};

/// How one program's command line differs from the other's.
struct Usage {
  std::string description;
  std::string subject_name;
  std::string subject_help;
  std::vector<std::string> subjects;  ///< Empty if any name will do.
};

/// Exits after --help, and with status 2 after a mistake.
Options parse_options(int argc, char** argv, const Usage& usage);

}  // namespace bench

#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "measure/work.hpp"

namespace bench {

struct Options {
  std::string subject;  ///< What to measure: a provider or a limit.
  Work work;            ///< To be done at each of the sizes.
  std::vector<std::size_t> sizes;
  std::size_t idle_peers = 0;
  unsigned timeout = 0;
};

/// How one program's command line differs from the others'.
struct Usage {
  std::string description;
  std::string subject_name{};  ///< Empty if the program has only one subject.
  std::string subject_help{};
  std::vector<std::string> subjects{};  ///< Empty if any name will do.
  bool has_idle_peers = false;
};

/// Exits after --help, and with status 2 after a mistake.
Options parse_options(int argc, char** argv, const Usage& usage);

}  // namespace bench

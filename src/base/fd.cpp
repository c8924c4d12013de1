#include "base/fd.hpp"

#include <fmt/format.h>

#include <system_error>

namespace sennit::detail {

Status system_failure(std::string_view doing, int error) {
  const char* cure = error == EMFILE ? " (raise the limit with `ulimit -n`)" : "";
  return {Errc::no_resources,
          fmt::format("cannot {}: {}{}", doing, std::generic_category().message(error), cure)};
}

}  // namespace sennit::detail

#include "failure.hpp"

#include <fmt/format.h>

#include "text.hpp"

namespace cli {

int exit_code_of(const std::function<void()>& body) try {
  body();
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "sennit: {}\n", printable(error.what()));
  const auto* failure = dynamic_cast<const Failure*>(&error);
  return static_cast<int>(failure != nullptr ? failure->code() : Exit::failed);
}

}  // namespace cli

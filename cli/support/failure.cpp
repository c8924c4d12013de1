#include "support/failure.hpp"

#include <cstdio>

#include "support/text.hpp"

namespace cli {

void remark(const std::string& line) { std::fprintf(stderr, "sennit: %s\n", printable(line).c_str()); }

int exit_code_of(const std::function<void()>& body) try {
  body();
  return 0;
} catch (const std::exception& error) {
  remark(error.what());
  const auto* failure = dynamic_cast<const Failure*>(&error);
  return static_cast<int>(failure != nullptr ? failure->code() : Exit::failed);
}

}  // namespace cli

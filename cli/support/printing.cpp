#include "support/printing.hpp"

#include <fmt/format.h>

#include <sennit/log.hpp>

#include "support/error.hpp"
#include "support/text.hpp"

namespace cli {

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void print_text(std::string_view text) {
  fmt::print("{}", text);
  bench::check_system(std::fflush(stdout), "cannot write the output");
}

void print_line(std::string_view line) { print_text(printable(line) + '\n'); }

void print_json(const Json& members) {
  Json whole{{"format", 1}, {"version", sennit::version()}};
  whole.update(members);
  print_text(to_text(whole, 2) + '\n');
}

}  // namespace cli

#include "base/log.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/settings/settings.hpp"

namespace sennit {
namespace detail {

void Log::compose(LogLevel level, fmt::string_view text, fmt::format_args values) noexcept {
  try {
    std::string line = fmt::vformat(text, values);
    // Names and settings come from users, and must not forge a line or drive the terminal.
    std::ranges::replace_if(
        line, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
    write(level, line);
  } catch (const std::bad_alloc&) {
    // A lost line is better than a lost operation.
  }
}

void UserLog::report(std::string_view lines) {
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
    write(LogLevel::info, lines.substr(0, end));
}

void UserLog::write(LogLevel level, std::string_view line) {
  if (taker_) return taker_(level, line);
  std::fputs(fmt::format("sennit[{}]: {}\n", getpid(), line).c_str(), stderr);
}

}  // namespace detail

void v1::log(LogLevel level, std::string_view text) noexcept {
  detail::UserLog(detail::log_level_from_environment()).say(level, "{}", text);
}

std::string_view v1::version() noexcept { return SENNIT_VERSION; }

}  // namespace sennit

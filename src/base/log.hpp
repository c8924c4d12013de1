#pragma once

#include <fmt/format.h>

#include <functional>
#include <string_view>

#include "sennit/log.hpp"

namespace sennit::detail {

class Log {
 public:
  explicit Log(LogLevel level) : level_(level) {}
  virtual ~Log() = default;

  template <typename... Values>
  void say(LogLevel level, fmt::format_string<Values...> text, Values&&... values) {
    if (level > level_ || level == LogLevel::off) return;
#if FMT_VERSION >= 110000
    compose(level, text.get(), fmt::make_format_args(values...));
#else
    compose(level, text, fmt::make_format_args(values...));
#endif
  }
  template <typename... Values>
  void warn(fmt::format_string<Values...> text, Values&&... values) {
    say(LogLevel::warn, text, std::forward<Values>(values)...);
  }
  template <typename... Values>
  void info(fmt::format_string<Values...> text, Values&&... values) {
    say(LogLevel::info, text, std::forward<Values>(values)...);
  }

 private:
  void compose(LogLevel level, fmt::string_view text, fmt::format_args values) noexcept;
  virtual void write(LogLevel level, std::string_view line) = 0;

  LogLevel level_;
};

/// Gives each line to the user's function, or else writes it to stderr in one piece, behind "sennit[PID]: ".
class UserLog final : public Log {
 public:
  using Taker = std::function<void(LogLevel, std::string_view)>;

  explicit UserLog(LogLevel level, Taker taker = {}) : Log(level), taker_(std::move(taker)) {}

  /// Writes lines that the user has asked for, whatever the level. Throws std::bad_alloc.
  void report(std::string_view lines);

 private:
  void write(LogLevel level, std::string_view line) override;

  Taker taker_;
};

}  // namespace sennit::detail

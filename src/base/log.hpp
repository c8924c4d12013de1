#pragma once

#include <fmt/core.h>

#include <string_view>

#include "sennit/log.hpp"

namespace sennit::detail {

class Log {
 public:
  explicit Log(LogLevel level) : level_(level) {}
  virtual ~Log() = default;

  template <typename... Values>
  void say(LogLevel level, fmt::format_string<Values...> text, Values&&... values) {
    if (level <= level_ && level != LogLevel::off) compose(text, fmt::make_format_args(values...));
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
  void compose(fmt::string_view text, fmt::format_args values) noexcept;
  virtual void write(std::string_view line) = 0;

  LogLevel level_;
};

/// Writes each line to stderr in one piece, behind "sennit[PID]: ".
class StderrLog final : public Log {
 public:
  using Log::Log;

 private:
  void write(std::string_view line) override;
};

}  // namespace sennit::detail

#pragma once

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <sennit/operation.hpp>

#include "support/failure.hpp"
#include "support/text.hpp"

namespace cli {

/// Adds an option whose default is the present value of `time`. It takes "2", "2s" and "500ms".
inline CLI::Option* add_seconds(CLI::App& app, const char* name, sennit::Duration& time, const char* help) {
  using Seconds = std::chrono::duration<double>;
  const auto take = [name, &time](const std::string& text) {
    char* rest = nullptr;
    const double number = std::strtod(text.c_str(), &rest);
    std::string unit(trimmed(rest));
    for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    const double seconds = unit == "ms" ? number / 1000 : number;
    if (!(seconds >= 0.01 && seconds <= 86400) || !(unit.empty() || unit == "s" || unit == "ms"))
      throw Failure(Exit::bad_input,
                    fmt::format("{} takes from 0.01 to 86400 seconds, and not {:?}", name, text));
    time = std::chrono::duration_cast<sennit::Duration>(Seconds(seconds));
  };
  return app
      .add_option_function<std::string>(name, take, fmt::format("{} [{}]", help, Seconds(time).count()))
      ->type_name("SECONDS");
}

}  // namespace cli

#pragma once

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <sennit/operation.hpp>

#include "failure.hpp"

namespace cli {

/// Adds an option whose default is the present value of `time`.
inline CLI::Option* add_seconds(CLI::App& app, const char* name, sennit::Duration& time, const char* help) {
  using Seconds = std::chrono::duration<double>;
  const auto take = [name, &time](const double& seconds) {
    if (!(seconds >= 0.01 && seconds <= 86400))
      throw Failure(Exit::bad_input, fmt::format("{} must be from 0.01 to 86400 seconds", name));
    time = std::chrono::duration_cast<sennit::Duration>(Seconds(seconds));
  };
  return app.add_option_function<double>(name, take, fmt::format("{} [{}]", help, Seconds(time).count()))
      ->type_name("SECONDS");
}

}  // namespace cli

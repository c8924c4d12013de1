#pragma once

#include <CLI/App.hpp>

namespace cli {

/// Adds `sennit bench`, which runs when `app` parses it.
void add_bench(CLI::App& app);

}  // namespace cli

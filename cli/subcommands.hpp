#pragma once

// Each function adds a subcommand, which runs when `app` parses it.

#include <CLI/App.hpp>
#include <span>

namespace cli {

/// The words that `sennit run` is to run: the tail of `arguments`, or nothing for another subcommand. They
/// are kept from CLI11, which would reinterpret some.
std::span<char*> command_to_run(std::span<char*> arguments);

void add_run(CLI::App& app, std::span<char*> command);
void add_env(CLI::App& app);
void add_doctor(CLI::App& app);
void add_ping(CLI::App& app);
void add_check(CLI::App& app);
void add_info(CLI::App& app);
void add_inspect(CLI::App& app);
void add_bench(CLI::App& app);

}  // namespace cli

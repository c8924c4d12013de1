#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <sennit/log.hpp>

#include "subcommands.hpp"
#include "support/failure.hpp"

int main(int argc, char** argv) {
  const std::span<char*> command = cli::command_to_run({argv, argv + argc});
  CLI::App app("Tools for Sennit, a communication library for HPC and AI clusters.", "sennit");
  app.set_version_flag("--version", fmt::format("sennit {}", sennit::version()));
  app.require_subcommand(0, 1);
  cli::add_run(app, command);
  for (const auto add : {cli::add_env, cli::add_doctor, cli::add_ping, cli::add_check, cli::add_info,
                         cli::add_inspect, cli::add_bench})
    add(app);
  app.footer(R"(Examples:
  sennit doctor                      what works on this host, and how to mend the rest
  sennit run -- mpirun -n 2 ./app    an MPI program, over Sennit

`sennit SUBCOMMAND --help` has the options, examples and exit codes of each.)");
  return cli::exit_code_of([&] {
    try {
      app.parse(argc - static_cast<int>(command.size()), argv);
    } catch (const CLI::Success& request) {
      app.exit(request);
      return;
    } catch (const CLI::ParseError& error) {
      throw cli::Failure(cli::Exit::bad_input, fmt::format("{}. See --help", error.what()));
    }
    if (app.get_subcommands().empty()) {
      throw cli::Failure(cli::Exit::bad_input, "give a subcommand, such as `sennit doctor`. See --help");
    }
  });
}

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <sennit/log.hpp>

#include "bench.hpp"
#include "failure.hpp"

int main(int argc, char** argv) {
  CLI::App app("Tools for Sennit, a communication library for HPC and AI clusters.", "sennit");
  app.set_version_flag("--version", fmt::format("sennit {}", sennit::version()));
  app.footer("`sennit SUBCOMMAND --help` has the options, examples and exit codes of each.");
  cli::add_bench(app);
  return cli::exit_code_of([&] {
    try {
      app.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app.exit(request);
      return;
    } catch (const CLI::ParseError& error) {
      throw cli::Failure(cli::Exit::bad_input, fmt::format("{}. See --help", error.what()));
    }
    if (app.get_subcommands().empty()) {
      throw cli::Failure(cli::Exit::bad_input, "give a subcommand, such as `sennit bench`. See --help");
    }
  });
}

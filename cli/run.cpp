// `sennit run` and `sennit env`.

#include <fmt/format.h>
#include <sys/wait.h>

#include "preflight.hpp"
#include "run/launch.hpp"
#include "run/variables.hpp"
#include "run/witness.hpp"
#include "subcommands.hpp"
#include "support/failure.hpp"
#include "support/findings.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

constexpr const char* kRunFooter = R"(Usage in full: sennit run [--quiet] -- COMMAND [ARGUMENT...]

It sets what `sennit env` prints, and runs the command unchanged. Afterwards it warns if no process on this
host has used Sennit. On other hosts, Sennit must be installed at the same path.

Examples:
  sennit run -- mpirun -n 2 ./app
  SENNIT_LOG=info sennit run -- mpiexec -n 2 ./app    also says which link each peer got

Exit codes: the command's own. Before it runs: 1 Sennit is not installed whole, 2 a bad option or setting,
126 the command cannot be run, 127 it was not found.)";

constexpr const char* kEnvFooter = R"help(Examples:
  eval "$(sennit env)"    in a job script, before mpirun or srun
  sennit env --json

Exit codes: 0 success, 1 Sennit is not installed whole, 2 a bad option or setting.)help";

std::vector<Variable> checked_variables(bool quiet) try {
  refuse_bad_settings();
  if (!quiet) warn_of_mistyped_settings();
  std::vector<Variable> variables = client_variables();
  for (const auto& [name, value, replaces] : variables) {
    if (!quiet && !replaces.empty()) remark(fmt::format("{} is now {}, and was {}", name, value, replaces));
  }
  return variables;
} catch (const Trouble& trouble) {
  throw Failure(Exit::failed, fmt::format("{}; {}", trouble.what(), trouble.cure));
}

[[noreturn]] void run_command(std::span<char*> command, bool quiet) {
  if (command.empty())
    throw Failure(Exit::bad_input, "give a command to run, as in `sennit run -- mpirun -n 2 ./app`");
  export_variables(checked_variables(quiet));
  if (quiet) export_variables({{"OMPI_MCA_hook_sennit_quiet", "1"}});
  const auto [status, used] = [&] {
    const Witness witness;
    const int ended = launch(command);
    return std::pair(ended, witness.saw_use());
  }();
  if (!quiet && WIFEXITED(status) && !used) {
    remark(
        "warning: no process on this host used Sennit, so the program failed early, took another transport, "
        "or ran on other hosts or in containers without this SENNIT_RUN_DIR");
    remark("`sennit doctor` says whether your MPI can load Sennit");
  }
  end_like(status);
}

void print_variables(bool as_json) {
  Json object = Json::object();
  for (const Variable& each : checked_variables(false)) {
    object[each.name] = each.value;
    if (!as_json) print_text(fmt::format("export {}={}\n", each.name, shell_word(each.value)));
  }
  if (as_json) print_json({{"variables", object}});
}

}  // namespace

std::span<char*> command_to_run(std::span<char*> arguments) {
  if (arguments.size() < 2 || arguments[1] != std::string_view("run")) return {};
  for (std::size_t i = 2; i < arguments.size(); ++i) {
    if (arguments[i][0] != '-' || arguments[i - 1] == std::string_view("--")) return arguments.subspan(i);
  }
  return {};
}

void add_run(CLI::App& app, std::span<char*> command) {
  CLI::App& run = *app.add_subcommand("run", "Run an MPI or ADIOS2 program over Sennit");
  run.footer(kRunFooter);
  const CLI::Option* quiet = run.add_flag("-q,--quiet")->description("Print no warnings");
  run.callback([=] { run_command(command, !quiet->empty()); });
}

void add_env(CLI::App& app) {
  CLI::App& env = *app.add_subcommand("env", "Print what `run` sets, for a job script");
  env.footer(kEnvFooter);
  const CLI::Option* json = env.add_flag("--json")->description("Print JSON");
  env.callback([=] { print_variables(!json->empty()); });
}

}  // namespace cli

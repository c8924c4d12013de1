#pragma once

// The environment in which MPICH, Open MPI and ADIOS2 use Sennit.

#include <filesystem>
#include <string>
#include <vector>

namespace cli {

struct Variable {
  std::string name;
  std::string value;
  std::string replaces{};  ///< A value in the present environment that this one drops.
};

/// The provider that was installed with this command. Throws a Trouble if it is not there.
std::filesystem::path provider_file();
/// Throws like provider_file().
std::vector<Variable> client_variables();
void export_variables(const std::vector<Variable>& variables);

/// Empty if it is not set.
std::string environment(const std::string& name);

}  // namespace cli

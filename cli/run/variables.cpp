#include "run/variables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/findings.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

std::filesystem::path installed(const char* under_prefix) {
  std::filesystem::path file =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / under_prefix;
  if (!exists(file))
    throw Trouble(fmt::format("{} is missing", file.string()),
                  "install Sennit again. The command finds its files from where it is, so link to it and do "
                  "not copy it");
  if (file.string().find_first_of(":,") != std::string::npos)
    throw Trouble(fmt::format("{} has a colon or a comma, at which libfabric or Open MPI would split it",
                              file.string()),
                  "install Sennit at a path that has neither");
  return file;
}

Variable fixed(const std::string& name, const std::string& value) {
  const std::string present = environment(name);
  return {name, value, present != value ? present : ""};
}

/// The list with `wanted` at its front, and its present entries behind.
Variable prepended(const std::string& name, std::vector<std::string> wanted, char separator) {
  for (const std::string& entry : split(environment(name), separator)) {
    if (std::ranges::count(wanted, entry) == 0) wanted.push_back(entry);
  }
  return {name, fmt::to_string(fmt::join(wanted, std::string_view(&separator, 1)))};
}

/// By its long name, which wins over the short one. Open MPI 5's mpirun would copy that to PMIx, which then
/// complains of each folder in every rank.
Variable component_path() {
  const std::string name = "OMPI_MCA_opal_mca_base_component_path";
  std::vector<std::string> folders{installed("lib/sennit/openmpi/mca_hook_sennit.so").parent_path()};
  if (!environment(name).empty()) return prepended(name, folders, ':');
  const std::string short_name = "OMPI_MCA_mca_base_component_path";
  // Open MPI replaces these two words by its own folders.
  if (environment(short_name).empty()) folders.insert(folders.end(), {"SYSTEM_DEFAULT", "USER_DEFAULT"});
  return {name, prepended(short_name, folders, ':').value};
}

}  // namespace

std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::filesystem::path provider_file() {
#ifdef SENNIT_WITHOUT_PROVIDER
  throw Trouble("Sennit was built without its libfabric provider",
                "install libfabric's headers, and build Sennit with -DSENNIT_BUILD_PROVIDER=ON");
#else
  return installed("lib/libfabric/libsennit-fi.so");
#endif
}

std::vector<Variable> client_variables() {
  return {
      prepended("FI_PROVIDER_PATH", {provider_file().parent_path()}, ':'),
      fixed("FI_PROVIDER", "sennit"),
      fixed("FABRIC_PROVIDER", "sennit"),  // These two are ADIOS2's.
      fixed("FABRIC_IFACE", "sennit"),
      fixed("MPIR_CVAR_CH4_NETMOD", "ofi"),
      fixed("MPIR_CVAR_NOLOCAL", "1"),  // Otherwise neighbours use MPICH's own shared memory.
      // Open MPI finds Sennit's loader here. If there are components for it, the loader replaces the choices
      // below with them.
      component_path(),
      // This chooses cm. Before 5.0.10, Open MPI 5 starts the btl that windows need only while it considers
      // ob1, so that must be a candidate that loses.
      fixed("OMPI_MCA_pml", "^ucx"),
      fixed("OMPI_MCA_pml_ob1_priority", "1"),
      fixed("OMPI_MCA_mtl", "ofi"),
      fixed("OMPI_MCA_mtl_ofi_provider_include", "sennit"),
      // Windows. Open MPI 5 has only osc rdma, which needs the btl. Open MPI 4.1 can crash in it, and so is
      // left to prefer pt2pt, a name that 5 would refuse.
      fixed("OMPI_MCA_btl", "self,ofi"),
      fixed("OMPI_MCA_osc", "^ucx"),
      fixed("OMPI_MCA_osc_rdma_priority", "1"),
      // Over ssh, Open MPI passes on only its own variables unless it is told: 4 in a file, and 5 by
      // patterns. mca_base_env_list would do for both, but makes mpirun refuse its own -x.
      prepended("OMPI_MCA_mca_base_envar_file_prefix", {installed("share/sennit/openmpi-forwarding.conf")},
                ','),
      prepended("PMIX_MCA_pmdl_ompi_include_envars", {"OMPI_*", "FI_*", "FABRIC_*", "SENNIT_*"}, ','),
  };
}

void export_variables(const std::vector<Variable>& variables) {
  for (const Variable& each : variables) setenv(each.name.c_str(), each.value.c_str(), 1);
}

}  // namespace cli

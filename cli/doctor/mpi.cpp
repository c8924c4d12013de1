// Each MPI library, started as one rank under what `sennit run` sets.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apart.hpp"
#include "doctor/checks.hpp"
#include "doctor/library.hpp"
#include "run/variables.hpp"
#include "run/witness.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

constexpr const char* kOtherMpi =
    "mend the failures above, if any. Otherwise use an MPI that was built with libfabric: Open MPI with "
    "--with-ofi, as "
    "Debian's is, or MPICH with --with-device=ch4:ofi and --with-libfabric=PREFIX, as conda-forge's is";

/// Inside a batch job, these would have it wait for the other ranks.
void forget_launcher() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry)
    names.emplace_back(*entry, std::strcspn(*entry, "="));
  for (const std::string& name : names) {
    for (const char* prefix : {"PMI_", "PMIX_", "SLURM_", "OMPI_COMM_"}) {
      if (name.starts_with(prefix)) unsetenv(name.c_str());
    }
  }
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
}

std::string name_of_mpi(const Library& mpi) {
  std::vector<char> text(1 << 16);
  int size = 0;
  mpi.find<int(char*, int*)>("MPI_Get_library_version")(text.data(), &size);
  std::string name(text.data(), std::strcspn(text.data(), ",\n"));
  std::ranges::replace(name, '\t', ' ');
  return fmt::to_string(fmt::join(split(name, ' '), " "));
}

/// Open MPI is held to one `pml`, since it would hide a failure by taking a slower way.
Finding try_mpi(const std::string& file, const char* pml, sennit::Duration timeout) {
  const Witness witness;
  Apart rank(4 * timeout, [&](const Apart::Say& say) {
    forget_launcher();
    export_variables(client_variables());
    setenv("OMPI_MCA_pml", pml, 1);
    const Library mpi(file);
    say(name_of_mpi(mpi));
    mpi.find<int(int*, char***)>("MPI_Init")(nullptr, nullptr);
    say(mpi.find<int()>("MPI_Finalize")());
  });
  std::string name = file;
  try {
    name = fmt::format("{} ({})", rank.hear(kOtherMpi).get<std::string>(), file);
    rank.hear(kOtherMpi);
  } catch (const Trouble& trouble) {
    return {Verdict::warn, fmt::format("{} does not start on Sennit: {}", name, trouble.what()),
            trouble.cure};
  }
  if (!witness.saw_use()) return {Verdict::warn, name + " starts, but does not load Sennit", kOtherMpi};
  if (!name.starts_with("Open MPI")) return {.fact = name + " starts on Sennit"};
  return {.fact = name + (pml == std::string_view("cm")
                              ? " starts on Sennit's libfabric provider, as it has no components"
                              : " starts on Sennit's components")};
}

Finding try_mpi(const std::string& file, sennit::Duration timeout) {
  const Finding native = try_mpi(file, "sennit", timeout);
  return native.verdict == Verdict::ok || !native.fact.starts_with("Open MPI") ? native
                                                                               : try_mpi(file, "cm", timeout);
}

}  // namespace

Findings check_mpis(sennit::Duration timeout) {
  Findings findings;
  for (const std::string& file : locate_libraries({"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"}))
    findings.push_back(try_mpi(file, timeout));
  if (findings.empty())
    return {{Verdict::note, "no Open MPI or MPICH was found", "to have one checked, put its mpirun in PATH"}};
  return findings;
}

}  // namespace cli

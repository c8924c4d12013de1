// `sennit doctor`.

#include "doctor/checks.hpp"
#include "subcommands.hpp"
#include "support/failure.hpp"
#include "support/seconds.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

constexpr const char* kDoctorFooter =
    R"(Run it where the job runs, with the job's settings and modules. It tries each link between two processes of
this host, and starts each MPI that it finds by PATH or the loader. `sennit ping` tests the path to another host.
The output holds no key, and can be pasted into a ticket.

Examples:
  sennit doctor
  sennit doctor --for adios2    also says which libfabric providers refuse ADIOS2, and why

Exit codes: 0 nothing failed, though there may be warnings; 1 a check failed; 2 a bad option.)";

struct DoctorOptions {
  std::optional<std::string> client;
  sennit::Duration timeout = std::chrono::seconds(5);
  bool json = false;
};

/// "Open MPI" and "open-mpi" name a client too.
std::string client_named(const std::string& typed) {
  std::string name;
  for (const char c : typed) {
    if (const auto byte = static_cast<unsigned char>(c); std::isalnum(byte) != 0)
      name += static_cast<char>(std::tolower(byte));
  }
  if (name != "adios2" && name != "mpich" && name != "openmpi")
    throw Failure(Exit::bad_input, fmt::format("--for takes adios2, mpich or openmpi, and not {:?}", typed));
  return name;
}

void examine(const DoctorOptions& options) {
  const std::string client = options.client ? client_named(*options.client) : "";
  const sennit::Duration timeout = options.timeout;
  Report report(options.json);
  report.add("system", check_system());
  report.add("settings", check_settings());
  report.add("namespaces", check_namespaces());
  report.add("descriptors", check_descriptors());
  report.add_outcome("cross reads", [=] { return check_cross_reads(timeout); });
  report.add("rdma", check_rdma());
  check_links(timeout, report);
  report.add_outcome("cuda", [=] { return check_cuda(timeout); });
#ifdef SENNIT_WITHOUT_PROVIDER
  report.add("libfabric",
             {{client.empty() ? Verdict::warn : Verdict::fail,
               "Sennit was built without its libfabric provider, which MPI and ADIOS2 need",
               "install libfabric's headers, and build Sennit with -DSENNIT_BUILD_PROVIDER=ON"}});
#else
  report.add_outcome("libfabric", [=] { return check_libfabrics(timeout); });
  report.add_outcome("mpi", [=] { return check_mpis(timeout); });
  if (!client.empty()) report.add_outcome("for " + client, [&] { return check_request(client, timeout); });
#endif
  if (!report.finish()) std::exit(static_cast<int>(Exit::failed));
}

}  // namespace

void add_doctor(CLI::App& app) {
  const auto options = std::make_shared<DoctorOptions>();
  CLI::App& doctor =
      *app.add_subcommand("doctor", "Try this host, and say how to mend what fails or is slow");
  doctor.footer(kDoctorFooter);
  doctor.add_option("--for", options->client, "Replay a client's request: adios2, mpich or openmpi")
      ->type_name("CLIENT");
  add_seconds(doctor, "--timeout", options->timeout, "How long each step of a trial may take");
  doctor.add_flag("--json", options->json, "Print JSON");
  doctor.callback([=] { examine(*options); });
}

}  // namespace cli

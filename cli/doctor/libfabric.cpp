// Each libfabric that is installed, and what its providers answer.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <set>

#include "apart.hpp"
#include "doctor/checks.hpp"
#include "doctor/library.hpp"
#include "doctor/requests.hpp"
#include "run/variables.hpp"

namespace cli {
namespace {

constexpr const char* kOtherLibfabric =
    "mend the failures above, if any. Otherwise use libfabric 1.17 or later, built without "
    "--enable-restricted-dl";

/// With Sennit in its search path, and no provider filtered out.
class Libfabric {
 public:
  explicit Libfabric(const std::string& file) : library_(file) {
    export_variables(client_variables());
    unsetenv("FI_PROVIDER");
  }

  [[nodiscard]] std::string name() const {
    return fmt::format("libfabric {}.{}", FI_MAJOR(version_), FI_MINOR(version_));
  }

  /// Without those that only wrap another.
  [[nodiscard]] std::set<std::string> providers() const {
    std::set<std::string> names;
    const Info all = ask(version_, FI_PROV_ATTR_ONLY, nullptr);
    for (const fi_info* each = all.get(); each != nullptr; each = each->next)
      names.insert(each->fabric_attr->prov_name);
    std::erase_if(
        names, [](const std::string& name) { return name.starts_with("ofi_") || name.starts_with("off_"); });
    return names;
  }

  /// The full name of the provider that answers, such as "tcp;ofi_rxm", or nothing.
  [[nodiscard]] std::string answer(const std::string& provider, const Request& request) const {
    const Info hints(dupinfo_(nullptr), freeinfo_);
    hints->fabric_attr->prov_name = strdup(provider.c_str());
    // Whatever the provider may need is allowed, until a hint says otherwise.
    hints->mode = ~0ULL;
    hints->domain_attr->mr_mode = ~3;  // Bits 0 and 1 stand alone.
    for (const Hint& hint : request.hints) hint.apply(*hints);
    const Info found = ask(request.api_version, 0, hints.get());
    return found != nullptr ? found->fabric_attr->prov_name : "";
  }

 private:
  using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;
  static constexpr const char* kAbi = "FABRIC_1.3";  // Every release since 1.9 has it.

  Info ask(std::uint32_t version, std::uint64_t flags, const fi_info* hints) const {
    fi_info* found = nullptr;
    const int error = getinfo_(std::min(version, version_), nullptr, nullptr, flags, hints, &found);
    return {error == 0 ? found : nullptr, freeinfo_};
  }

  Library library_;
  std::uint32_t version_ = library_.find<decltype(fi_version)>("fi_version")();
  decltype(&fi_getinfo) getinfo_ = library_.find<decltype(fi_getinfo)>("fi_getinfo", kAbi);
  decltype(&fi_dupinfo) dupinfo_ = library_.find<decltype(fi_dupinfo)>("fi_dupinfo", kAbi);
  decltype(&fi_freeinfo) freeinfo_ = library_.find<decltype(fi_freeinfo)>("fi_freeinfo", kAbi);
};

/// Adds the hints one at a time, and sets aside each that turns the answer into a refusal.
Finding replay(const Libfabric& libfabric, const std::string& provider, const Request& request) {
  const std::string who = fmt::format("{}: {}", libfabric.name(), provider);
  const bool own = provider == "sennit";
  if (const std::string full = libfabric.answer(provider, request); !full.empty())
    return {.fact = fmt::format("{}: {} accepts the request", libfabric.name(), full)};
  Request granted{request.api_version, {}};
  if (!own && libfabric.answer(provider, granted).empty())
    return {Verdict::note, who + " has no device here"};
  std::vector<std::string> refused;
  for (const Hint& hint : request.hints) {
    granted.hints.push_back(hint);
    if (!libfabric.answer(provider, granted).empty()) continue;
    granted.hints.pop_back();
    refused.push_back(hint.name);
  }
  return {own ? Verdict::fail : Verdict::note,
          fmt::format("{} is ruled out by {}", who, fmt::join(refused, "; ")),
          own ? kOtherLibfabric : "use a provider that accepts it, as `sennit run -- COMMAND` does"};
}

Findings for_each_libfabric(sennit::Duration timeout,
                            const std::function<Findings(const Libfabric&, const std::string& file)>& check) {
  Findings all;
  for (const std::string& file : locate_libraries({"libfabric.so.1"})) {
    const Findings findings =
        find_apart(4 * timeout, "repair or remove " + file, [&] { return check(Libfabric(file), file); });
    for (const Finding& finding : findings) {
      // Two copies of one release say the same.
      if (std::ranges::count(all, finding.fact, &Finding::fact) == 0) all.push_back(finding);
    }
  }
  if (all.empty())
    return {{Verdict::warn, "no libfabric was found, and MPI and ADIOS2 need one",
             "install it (Debian's package is libfabric1)"}};
  return all;
}

}  // namespace

Findings check_libfabrics(sennit::Duration timeout) {
  provider_file();
  return for_each_libfabric(timeout, [](const Libfabric& libfabric, const std::string& file) -> Findings {
    const std::string name = fmt::format("{} ({})", libfabric.name(), file);
    if (libfabric.providers().contains("sennit")) return {{.fact = name + " loads the provider"}};
    try {
      const Library provider(provider_file());
    } catch (const std::runtime_error& error) {
      return {{Verdict::fail, fmt::format("{} cannot load the provider: {}", name, error.what()),
               "build and install Sennit again, on this system"}};
    }
    return {{Verdict::fail, name + " does not take the provider", kOtherLibfabric}};
  });
}

Findings check_request(const std::string& client, sennit::Duration timeout) {
  return for_each_libfabric(timeout, [&](const Libfabric& libfabric, const std::string&) {
    Findings findings;
    for (const std::string& provider : libfabric.providers())
      findings.push_back(replay(libfabric, provider, client_requests().at(client)));
    return findings;
  });
}

}  // namespace cli

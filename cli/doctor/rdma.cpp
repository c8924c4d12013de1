// RDMA ports as sysfs shows them, which it does even where they cannot be opened.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <filesystem>
#include <set>

#include "doctor/checks.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> entries_of(const fs::path& directory) {
  std::error_code absent;
  return {fs::directory_iterator(directory, absent), {}};
}

Finding judge_port(const std::string& name, const fs::path& port) {
  const std::string layer = first_line_of(port / "link_layer");
  if (const std::string state = first_line_of(port / "state"); !state.ends_with(": ACTIVE")) {
    return {Verdict::warn,
            fmt::format("{} is not active: its state is {}", name, state.substr(state.rfind(' ') + 1)),
            state.ends_with("INIT")
                ? "start a subnet manager, such as opensm, on the fabric"
                : "if it is meant to be used, check its cable and bring its interface up"};
  }
  const std::string fact = fmt::format("{} is active: {}, {}", name, layer, first_line_of(port / "rate"));
  if (layer != "Ethernet") return {.fact = fact};
  std::vector<std::string> routable;
  for (const fs::path& gid : entries_of(port / "gids")) {
    if (first_line_of(port / "gid_attrs/types" / gid.filename()) == "RoCE v2" &&
        !first_line_of(gid).starts_with("fe80"))
      routable.push_back(gid.filename());
  }
  if (routable.empty())
    return {Verdict::warn, fact + ", but it has no RoCE v2 GID that is not link-local",
            "give its network interface an IP address"};
  return {.fact = fmt::format("{}, with RoCE v2 at GID {}", fact, fmt::join(routable, ", "))};
}

Finding judge_locked_memory() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY) return {.fact = "locked memory is unlimited"};
  return {
      Verdict::warn,
      fmt::format("a process may lock only {}: past that, large messages are copied and new peers get tcp",
                  format_size(limit.rlim_cur)),
      "run `ulimit -l unlimited`. If that is refused, have memlock raised in limits.conf, or LimitMEMLOCK "
      "for the batch system's service"};
}

}  // namespace

Findings check_rdma() {
  Findings findings;
  for (const fs::path& device : entries_of("/sys/class/infiniband")) {
    for (const fs::path& port : entries_of(device / "ports"))
      findings.push_back(
          judge_port(fmt::format("{}:{}", device.filename().string(), port.filename().string()), port));
  }
  if (findings.empty())
    return {{Verdict::note, "there is no device, so the limit on locked memory does not matter"}};
  if (entries_of("/dev/infiniband").empty()) {
    findings.push_back({Verdict::warn, "/dev/infiniband is missing, so no device can be opened",
                        "run `modprobe ib_uverbs`. For Docker, add --device=/dev/infiniband"});
  }
  findings.push_back(judge_locked_memory());
  return findings;
}

}  // namespace cli

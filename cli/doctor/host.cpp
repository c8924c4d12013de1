// The checks of this process's surroundings.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include <cstring>
#include <filesystem>
#include <sennit/sennit.hpp>

#include "apart.hpp"
#include "doctor/checks.hpp"
#include "support/text.hpp"

namespace cli {
namespace {

Finding explain_denied_read(int error) {
  const std::string fact = "processes may not read each other's memory, so some large messages are slower: ";
  const std::string scope = first_line_of("/proc/sys/kernel/yama/ptrace_scope");
  if (error == EPERM && !scope.empty() && scope != "0" && geteuid() != 0) {
    return {Verdict::warn, fmt::format("{}kernel.yama.ptrace_scope is {}", fact, scope),
            "as root, run `sysctl kernel.yama.ptrace_scope=0`"};
  }
  return {Verdict::warn,
          fmt::format("{}a seccomp filter or a security module refuses process_vm_readv ({})", fact,
                      std::strerror(error)),
          "allow that call. For Docker, add --cap-add=SYS_PTRACE"};
}

}  // namespace

Findings check_system() {
  utsname system{};
  uname(&system);
  return {
      {.fact = fmt::format("Sennit {} on Linux {}, {}", sennit::version(), system.release, system.machine)}};
}

Findings check_settings() {
  Findings findings;
  std::vector<std::string> changed;
  for (const sennit::SettingState& it : sennit::list_settings()) {
    if (!it.fault.empty()) {
      findings.push_back({Verdict::fail, it.fault, fmt::format("correct it, or run `unset {}`", it.name)});
    } else if (it.origin != sennit::SettingState::Origin::built_in) {
      changed.push_back(fmt::format("{}={}", it.name, it.value));
    }
  }
  for (const std::string& remark : sennit::mistyped_settings())
    findings.push_back({Verdict::warn, remark, "rename or unset it. `sennit info` lists the settings"});
  if (!changed.empty()) findings.push_back({.fact = fmt::to_string(fmt::join(changed, " "))});
  if (findings.empty()) findings.push_back({.fact = "all have their defaults"});
  return findings;
}

Findings check_namespaces() {
  Findings findings;
  // Only the first network namespace has this file, and the first PID namespace has this fixed inode.
  if (!std::filesystem::exists("/proc/sys/net/core/netdev_max_backlog")) {
    findings.push_back(
        {Verdict::note,
         "this is not the host's network namespace: processes outside it get shm only by SENNIT_RUN_DIR",
         "give all ranks of a host one directory, and name it in SENNIT_RUN_DIR"});
  }
  if (struct stat pids{}; stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino != 0xEFFFFFFC) {
    findings.push_back(
        {Verdict::note,
         "this is not the host's PID namespace: large messages from processes outside it can be slower",
         "give all ranks of a host one PID namespace. For Docker, add --pid=host"});
  }
  if (findings.empty()) findings.push_back({.fact = "the host's own, for the network and for PIDs"});
  return findings;
}

Findings check_descriptors() {
  constexpr rlim_t kUsual = 1024;
  constexpr rlim_t kPerLocalPeer = 2;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::string fact = fmt::format("a process may open {}, and each peer in use takes up to {}",
                                       limit.rlim_cur, kPerLocalPeer);
  if (limit.rlim_cur >= kUsual) return {{.fact = fact}};
  return {{Verdict::warn, fact,
           limit.rlim_max >= kUsual ? fmt::format("run `ulimit -n {}` before the job", limit.rlim_max)
                                    : "have the hard limit raised: nofile in limits.conf, or LimitNOFILE for "
                                      "the batch system's service"}};
}

/// Between siblings, as ranks are: Yama would let a parent read its child.
Findings check_cross_reads(sennit::Duration timeout) {
  static char shared = 0;  // It has one address in every fork.
  Apart target(timeout, [](const Apart::Say& say) {
    say(getpid());
    pause();
  });
  const pid_t pid = target.hear("see that this user may start more processes (`ulimit -u`)");
  return find_apart(timeout, "allow process_vm_readv, or set SENNIT_SHM_PULL=off", [pid]() -> Findings {
    const iovec byte{&shared, 1};
    if (process_vm_readv(pid, &byte, 1, &byte, 1, 0) != 1) return {explain_denied_read(errno)};
    return {{.fact = "a process may read another's memory, which lets a large message be copied only once"}};
  });
}

}  // namespace cli

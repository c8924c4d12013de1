// Finds every place at which the scenario makes a system call or an allocation, and runs it again for each,
// with a failure there.

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <list>
#include <map>

#include "faults/errnos.hpp"
#include "faults/trial.hpp"

namespace sennit::test {

void PrintTo(const Layout& layout, std::ostream* out) {
  const bool threaded = (layout.victim == Role::server) == layout.full_server;
  *out << layout.link << (threaded ? "_threaded" : "_plain")
       << (layout.victim == Role::client ? "_client" : "_server");
}

namespace {

using Sites = std::vector<Observations::Visited>;

/// Where it is allowed, this keeps thousands of closed connections from holding the host's ports.
void enter_own_network() {
  if (unshare(CLONE_NEWNET) != 0) return;
  ifreq loopback{};
  std::strcpy(loopback.ifr_name, "lo");
  loopback.ifr_flags = IFF_UP;
  const int handle = socket(AF_INET, SOCK_DGRAM, 0);
  ASSERT_EQ(ioctl(handle, SIOCSIFFLAGS, &loopback), 0);
  close(handle);
}

class Sweep : public testing::TestWithParam<Layout> {
 protected:
  void SetUp() override { enter_own_network(); }

  /// Timing decides some paths, so it takes several runs to see them.
  static Sites find_sites(bool allocations, bool by_step, int runs) {
    Sites sites;
    for (int run = 0; run < runs; ++run) {
      Trial trial(GetParam(), {.in_any_step = !by_step});
      trial.await_end();
      EXPECT_EQ(trial.verdict(), "") << trial.story();
      for (const auto& seen : std::span(trial.observations().sites).first(trial.observations().site_count)) {
        if ((std::string_view(seen.site.call) == "malloc") == allocations &&
            std::ranges::count(sites, seen.site, &Observations::Visited::site) == 0)
          sites.push_back(seen);
      }
    }
    return sites;
  }

  static void run_all(const std::vector<Fault>& faults) {
    // A trial sleeps for most of its time.
    constexpr std::size_t side_by_side = 6;
    constexpr int most_reports = 40;
    std::list<Trial> running;
    std::size_t struck = 0;
    int reports = 0;
    for (auto next = faults.begin(); reports < most_reports && (next != faults.end() || !running.empty());) {
      while (next != faults.end() && running.size() < side_by_side) running.emplace_back(GetParam(), *next++);
      int status = 0;
      const pid_t child = wait(&status);
      running.remove_if([&](Trial& trial) {
        if (!trial.note_end(child, status)) return false;
        struck += trial.observations().failures > 0 ? 1 : 0;
        if (const std::string verdict = trial.verdict(); !verdict.empty()) {
          ADD_FAILURE() << "Verdict: " << verdict << ". " << trial.story();
          ++reports;
        }
        return true;
      });
    }
    std::cout << struck << " of " << faults.size() << " faults struck\n";
    // Many sites are reached only with one timing.
    EXPECT_GT(struck, faults.size() / 4) << "the sites are not the same from run to run";
  }
};
class FullSweep : public Sweep {};

const auto name_of = [](const auto& each) { return testing::PrintToString(each.param); };
INSTANTIATE_TEST_SUITE_P(, Sweep,
                         testing::Values(Layout{"shm", Role::client, true},
                                         Layout{"shm", Role::server, false},
                                         Layout{"tcp", Role::client, false},
                                         Layout{"tcp", Role::server, true}),
                         name_of);
INSTANTIATE_TEST_SUITE_P(, FullSweep,
                         testing::Values(Layout{"shm", Role::client, true}, Layout{"shm", Role::server, true},
                                         Layout{"shm", Role::client, false},
                                         Layout{"shm", Role::server, false},
                                         Layout{"tcp", Role::client, true}, Layout{"tcp", Role::server, true},
                                         Layout{"tcp", Role::client, false},
                                         Layout{"tcp", Role::server, false}),
                         name_of);

/// Every site fails once, in a transient way if it can. A quarter of the other errnos are tried too.
TEST_P(Sweep, SystemCalls) {
  std::size_t share =
      static_cast<std::size_t>(GetParam().victim) + (std::string_view(GetParam().link) == "shm" ? 0 : 2);
  std::map<std::string_view, std::vector<Site>> by_call;
  for (const auto& [site, visits] : find_sites(false, false, 1)) by_call[site.call].push_back(site);
  for (const char* call : {"socket", "bind", "epoll_ctl", "epoll_wait", "close"})
    EXPECT_TRUE(by_call.contains(call)) << call << " was not intercepted";
  std::vector<Fault> faults;
  for (const auto& [call, sites] : by_call) {
    std::vector<int> transient;
    std::size_t turn = 0;
    for (const int error : errnos_of(call)) {
      if (share++ % 4 == 0) faults.push_back({sites[turn++ % sites.size()], true, error});
      if (is_transient(call, error)) transient.push_back(error);
    }
    const std::vector<int>& errors = transient.empty() ? errnos_of(call) : transient;
    for (const Site& site : sites) faults.push_back({site, true, errors[turn++ % errors.size()]});
  }
  run_all(faults);
}

TEST_P(Sweep, Allocations) {
  std::vector<Fault> faults;
  for (const auto& [site, visits] : find_sites(true, false, 1)) faults.push_back({site, true, ENOMEM});
  EXPECT_GT(faults.size(), 50U);
  run_all(faults);
}

TEST(FailedListen, IsNeverAnEndpointWithoutItsPort) {
  Trial trial({"shm", Role::server, true}, {.site = {"getifaddrs"}, .error = ENOMEM, .everywhere = true});
  trial.await_end();
  EXPECT_EQ(trial.observations().failures, 1);
  EXPECT_EQ(trial.verdict(), "") << trial.story();
}

TEST(OtherSystems, SharedMemoryWorksWith64KibPages) {
  pretend_page_size(64 << 10);
  Trial trial({"shm", Role::server, false}, {});
  pretend_page_size(0);
  trial.await_end();
  EXPECT_EQ(trial.verdict(), "") << trial.story();
}

TEST(OtherSystems, NothingNeedsTheCallsThatSandboxesRefuse) {
  for (const char* call : {"getentropy", "pidfd_open", "process_vm_readv", "set_robust_list"}) {
    for (const int error : {ENOSYS, EPERM}) {
      Trial trial({"shm", Role::server, false},
                  {.site = {call}, .error = error, .times = INT_MAX, .everywhere = true});
      trial.await_end();
      EXPECT_GT(trial.observations().failures, 0) << call;
      EXPECT_EQ(trial.verdict(), "") << trial.story();
    }
  }
}

TEST_P(FullSweep, EveryErrnoAtEverySite) {
  std::vector<Fault> faults;
  for (const auto& [site, visits] : find_sites(false, false, 3)) {
    for (const int error : errnos_of(site.call)) faults.push_back({site, true, error});
  }
  run_all(faults);
}

TEST_P(FullSweep, TransientErrnosThatLastOrComeLate) {
  std::vector<Fault> faults;
  for (const auto& [site, visits] : find_sites(false, true, 3)) {
    for (const int error : errnos_of(site.call)) {
      if (!is_transient(site.call, error)) continue;
      faults.push_back({.site = site, .error = error, .times = 3});
      if (visits > 1) faults.push_back({.site = site, .error = error, .spared = 1});
    }
  }
  run_all(faults);
}

TEST_P(FullSweep, EveryAllocation) {
  constexpr int most_alike = 8;
  std::vector<Fault> faults;
  for (const auto& [site, visits] : find_sites(true, true, 3)) {
    for (int spared = 0; spared < std::min(visits, most_alike); ++spared)
      faults.push_back({.site = site, .error = ENOMEM, .spared = spared});
  }
  run_all(faults);
}

}  // namespace
}  // namespace sennit::test

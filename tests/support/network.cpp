#include "support/network.hpp"

#include <sched.h>
#include <unistd.h>

#include <fstream>

namespace sennit::test {
namespace {

bool enter_own_network() {
  if (unshare(CLONE_NEWNET) == 0) return true;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  // Without a mapped group, a test could not make a user namespace inside this one.
  return unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 &&
         (std::ofstream("/proc/self/uid_map") << "0 " << user << " 1" << std::flush).good() &&
         (std::ofstream("/proc/self/setgroups") << "deny" << std::flush).good() &&
         (std::ofstream("/proc/self/gid_map") << "0 " << group << " 1" << std::flush).good();
}

bool is_installed(const std::string& program) {
  return std::system(("PATH=$PATH:/usr/sbin:/sbin; command -v " + program + " >/dev/null").c_str()) == 0;
}

void in_own_network(const std::function<void()>& body) {
  if (!is_installed("ip")) GTEST_SKIP() << "ip is not installed";
  Child child([&](const Line& to_test) {
    const bool entered = enter_own_network();
    to_test.write(bytes_of(entered));
    if (entered) body();
  });
  bool entered = false;
  child.read(room_of(entered));
  if (!entered) GTEST_SKIP() << "this user cannot make network namespaces";
  EXPECT_TRUE(child.succeeds());
}

void run(const TestHost& host, const Line& line) {
  // Without an automatic address, which would be unusable for its first second.
  shell("ip link set lo up && ip link set wire addrgenmode none && ip link set wire up && " + host.setup);
  line.signal();
  line.await_signal();
  host.body(line);
}

}  // namespace

void shell(const std::string& command) {
  if (std::system(("PATH=$PATH:/usr/sbin:/sbin; " + command).c_str()) != 0) {
    throw std::runtime_error("failed: " + command);
  }
}

void on_own_host(const std::function<void()>& body) {
  in_own_network([&] {
    ASSERT_EQ(unshare(CLONE_NEWNS), 0);
    shell(
        "ip link set lo up && mount --make-rprivate / && for d in /dev/shm /tmp; do mount -t tmpfs -o "
        "size=1m none $d; done");
    body();
  });
}

void on_two_hosts(const TestHost& first, const TestHost& second) {
  if (!is_installed("nft")) GTEST_SKIP() << "nft is not installed";
  in_own_network([&] {
    Child inner([&](const Line& line) {
      ASSERT_EQ(unshare(CLONE_NEWNET), 0);
      line.signal();
      line.await_signal();
      run(second, line);
    });
    inner.await_signal();
    shell("ip link add wire type veth peer name wire netns " + std::to_string(inner.pid()));
    inner.signal();
    run(first, inner);
    EXPECT_TRUE(inner.succeeds());
  });
}

}  // namespace sennit::test

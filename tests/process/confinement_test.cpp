// Containers, sandboxes and limits.

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <fstream>

#include "process/exchanges.hpp"

namespace sennit::test {
namespace {

class Confinement : public Exchanges {
 protected:
  /// The child is in new namespaces of these kinds.
  void exchange_across(int kinds, std::string_view link) {
    on_own_host([&] {
      Child outer([&](const Line& line) {
        ASSERT_EQ(unshare(kinds), 0);
        if (kinds == CLONE_NEWUSER) std::ofstream("/proc/self/uid_map") << "0 0 1";
        // Only children enter a new pid namespace.
        EXPECT_TRUE(Child([&](const Line&) { meet_over(link, line); }).succeeds());
      });
      meet_over(link, outer);
      EXPECT_TRUE(outer.succeeds());
    });
  }
};

void set_limit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  setrlimit(resource, &limit);
}

/// Root may have any number of descriptors in flight.
void drop_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0) throw std::runtime_error("cannot drop capabilities");
}

void deny_reading_other_processes() {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    throw std::runtime_error("no seccomp");
}

TEST_F(Confinement, SharedMemoryCrossesPidNamespaces) { exchange_across(CLONE_NEWPID, "shm"); }
TEST_F(Confinement, SharedMemoryCrossesIpcAndMountNamespaces) {
  exchange_across(CLONE_NEWIPC | CLONE_NEWNS, "shm");
}
TEST_F(Confinement, SharedMemoryCrossesUserNamespaces) { exchange_across(CLONE_NEWUSER, "shm"); }

TEST_F(Confinement, AnotherUserIsReachedOverTcp) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  Child other([&](const Line& line) {
    ASSERT_EQ(setuid(65534), 0);
    meet_over("tcp", line);
  });
  meet_over("tcp", other);
  EXPECT_TRUE(other.succeeds());
}

TEST_F(Confinement, SharedMemoryNeedsNoDevShm) {
  on_own_host([&] {
    shell("mount -o remount,bind,ro /dev/shm");
    Child other([&](const Line& line) { meet_over("shm", line); });
    meet_over("shm", other);
    EXPECT_TRUE(other.succeeds());
  });
}

TEST_F(Confinement, ARingThatIsRefusedMeansTcpAndTheLogSaysSo) {
  Child limited([&](const Line& line) {
    const std::string log = stderr_of([&] {
      set_limit(RLIMIT_FSIZE, 8192);
      meet_over("tcp", line, {{"SENNIT_LOG", "info"}});
      set_limit(RLIMIT_FSIZE, RLIM_INFINITY);
    });
    EXPECT_THAT(log, testing::HasSubstr("not shm, as cannot allocate shared memory past `ulimit -f`"));
  });
  meet_over("shm", limited);
  EXPECT_TRUE(limited.succeeds());
}

TEST_F(Confinement, ARingThatCannotBeMappedYetIsTriedAgain) {
  if (sanitized) GTEST_SKIP() << "the sanitizer needs address space of its own";
  Node& sender = add({{"SENNIT_LINKS", "shm"}});
  Node& receiver = add({{"SENNIT_LINKS", "shm"}});
  ASSERT_OK(sender.inject(sender.add_peer(receiver.address()).value(), 1, {}));
  bool early = true;
  const std::string log = stderr_of([&] {
    set_limit(RLIMIT_AS, 0);
    run_for(50ms);
    early = receiver.probe(any_peer, 1).ok();
    set_limit(RLIMIT_AS, RLIM_INFINITY);
  });
  EXPECT_FALSE(early);
  EXPECT_THAT(log, testing::HasSubstr("cannot map a peer's ring"));
  until([&] { return receiver.probe(any_peer, 1).ok(); });
}

TEST_F(Confinement, ADeniedPullFallsBackToCopyingWithOneNotice) {
  for (const int denied_from : {0, 1}) {
    Child child([&](const Line&) {
      const std::string log = stderr_of([&] {
        Node& sender = add({{"SENNIT_LINKS", "shm"}});
        Node& receiver = add({{"SENNIT_LINKS", "shm"}, {"SENNIT_LOG", "info"}});
        const Buffer message = pattern(1 << 20);
        for (int round = 0; round < 3; ++round) {
          if (round == denied_from) deny_reading_other_processes();
          Buffer buffer(message.size());
          Op received;
          ASSERT_OK(receiver.receive(any_peer, 1, buffer, {.context = &received}));
          ASSERT_OK(sender.send(sender.add_peer(receiver.address()).value(), 1, message, {.quiet = true}));
          receiver.turn(round < denied_from ? patience : 50ms);
          EXPECT_EQ(received.done(), round < denied_from);
          EXPECT_OK(await(received).status);
          EXPECT_TRUE(same(buffer, message));
        }
      });
      EXPECT_THAT(log, testing::HasSubstr("is denied"));
      EXPECT_EQ(log.find("is denied"), log.rfind("is denied"));
    });
    EXPECT_TRUE(child.succeeds());
  }
}

TEST_F(Confinement, APeerThatMayNotPullIsSentMiddlingMessagesUnasked) {
  Child child([&](const Line&) {
    deny_reading_other_processes();
    Node& sender = add({{"SENNIT_LINKS", "shm"}});
    Node& receiver = add({{"SENNIT_LINKS", "shm"}});
    const Buffer message = pattern(64 << 10);
    for (int round = 0; round < 3; ++round) {
      Buffer buffer(message.size());
      Op received;
      ASSERT_OK(receiver.receive(any_peer, 1, buffer, {.context = &received}));
      ASSERT_OK(sender.send(sender.add_peer(receiver.address()).value(), 1, message, {.quiet = true}));
      for (int polls = 0; polls < 20; ++polls) receiver.turn();
      // The first pull is what finds out.
      EXPECT_TRUE(received.done() || round == 0);
      EXPECT_OK(await(received).status);
      EXPECT_TRUE(same(buffer, message));
    }
  });
  EXPECT_TRUE(child.succeeds());
}

class FewDescriptors : public ProcessTest {};
ON_LINKS(FewDescriptors, links_named({"shm", "tcp"}));

TEST_P(FewDescriptors, AServerStaysFlatAsClientsComeAndGoAndMakesACrowdWait) {
  const std::string port = free_port();
  const int clients = sanitized ? 500 : 5000;
  // By then the list of peers that have gone is full. The sanitizers hide the heap's size.
  const int first = sanitized ? 100 : static_cast<int>(max_listed) + 100;
  Child server([&](const Line& line) {
    drop_capabilities();
    set_limit(RLIMIT_NOFILE, 64);
    Node& node = add_with({.settings = GetParam().settings, .peer_events = true, .listen = port});
    ASSERT_OK(node.set_handler({}, [](ActiveMessage&) {}));
    int left = 0;
    const auto serve_until = [&](const std::function<bool()>& done) {
      until([&] {
        node.turn(10ms);
        for (const Completion& event : std::exchange(node.strays, {}))
          left += event.operation == Operation::peer_left ? 1 : 0;
        return done();
      });
      return std::pair(heap_bytes(), entries_of("/proc/self/fd"));
    };
    const std::string log = stderr_of([&] {
      const auto early = serve_until([&] { return left == first; });
      line.signal();
      const auto late = serve_until([&] { return left == clients; });
      EXPECT_EQ(late.second, early.second);
      EXPECT_LE(late.first, early.first + 100 * static_cast<std::size_t>(clients));
      line.signal();
      line.await_signal();
      // The crowd has knocked, and is neither leaving nor asking anything more.
      const Duration before = cpu_time();
      for (const auto end = Clock::now() + 1s; Clock::now() < end;) node.turn(10ms);
      EXPECT_LT(cpu_time() - before, 500ms);
      line.signal();
      until([&] { return node.turn(10ms), line.readable(); });
      set_limit(RLIMIT_NOFILE, RLIM_INFINITY);
    });
    EXPECT_THAT(log, testing::HasSubstr("ulimit -n"));
  });
  set_limit(RLIMIT_NOFILE, RLIM_INFINITY);
  Address address = Address::resolve(port).value();
  const auto ask = [&](Node& client, Op& op) {
    const Peer peer = client.add_peer(address).value();
    client.call(peer, {}, Bytes(), {}, {.context = &op}).check();
  };
  const auto one_client = [&] {
    Node client(GetParam().settings);
    Op op;
    ask(client, op);
    client.turn(patience);
    return op.done() ? op.completions[0].status : Errc::timed_out;
  };
  for (int i = 0; i < clients; ++i) {
    if (i == first) server.await_signal();
    ASSERT_OK(one_client());
  }
  server.await_signal();

  std::array<Op, 120> calls;  // More than the server has descriptors for, and within 1,024 here.
  std::vector<Node*> crowd;
  for (Op& call : calls) ask(*crowd.emplace_back(&open({{"SENNIT_LOG", "off"}})), call);
  server.signal();
  until([&] { return server.readable(); });
  until([&] {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (calls[i].done()) (void)crowd[i]->close();
    }
    return std::ranges::all_of(calls, &Op::done);
  });
  for (const Op& call : calls) EXPECT_OK(call.completions[0].status);
  EXPECT_OK(one_client());
  server.signal();
  EXPECT_TRUE(server.succeeds());
}

}  // namespace
}  // namespace sennit::test

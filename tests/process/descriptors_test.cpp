// Which descriptors Sennit takes, how many, and what it does when the kernel will pass no more.

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "support/job.hpp"

namespace sennit::test {
namespace {

const Settings only_shm{{"SENNIT_LINKS", "shm"}};

/// Root may have any number of descriptors in flight.
void become_ordinary_user(rlim_t descriptors) {
  const rlimit limit{descriptors, descriptors};
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) throw std::runtime_error("cannot limit descriptors");
  // What is in flight counts against the user, so tests that run side by side each need their own.
  if (geteuid() == 0 && setuid(static_cast<uid_t>(60'000 + getppid() % 5'000)) != 0)
    throw std::runtime_error("cannot become another user");
  // A change of user resets both.
  prctl(PR_SET_DUMPABLE, 1);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/// While it lives, this user can pass no descriptor.
class Congestion {
 public:
  Congestion() {
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends_.data()), 0);
    std::array<int, 32> files{};
    files.fill(STDERR_FILENO);
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof files)> control{};
    msghdr message{};
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {.cmsg_len = CMSG_LEN(sizeof files), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), files.data(), sizeof files);
    while (sendmsg(ends_[0], &message, 0) >= 0) {
    }
    EXPECT_EQ(errno, ETOOMANYREFS);
  }
  ~Congestion() {
    for (const int end : ends_) close(end);
  }

 private:
  std::array<int, 2> ends_{};
};

/// While it lives, descriptors 0, 1 and 2 are closed.
class NoStandardStreams {
 public:
  NoStandardStreams() {
    for (int fd = 0; int& copy : copies_) copy = fcntl(fd++, F_DUPFD, 3);
    for (int fd = 0; fd < 3; ++fd) close(fd);
  }
  ~NoStandardStreams() {
    for (int fd = 0; const int copy : copies_) dup2(copy, fd++);
  }

  static int taken() {
    return static_cast<int>(
        std::ranges::count_if(std::array{0, 1, 2}, [](int fd) { return fcntl(fd, F_GETFD) >= 0; }));
  }

 private:
  std::array<int, 3> copies_{};
};

class StandardStreams : public ProcessTest {};
ON_LINKS(StandardStreams, links_named({"shm", "tcp"}));

TEST_P(StandardStreams, StayClosedIfTheProgramHasClosedThem) {
  // Each kind of descriptor must find them free, so they are closed anew before each stage.
  for (int closed_from = 0; closed_from < 3; ++closed_from) {
    Child child([&](const Line&) {
      std::optional<NoStandardStreams> none;
      auto next = [&, stage = 0]() mutable {
        if (stage++ == closed_from) none.emplace();
      };
      next();
      Node& a = open();
      Node& b = add_with({.settings = GetParam().settings, .thread_safe = true});
      next();
      const Key key = b.allocate(1 << 20).value().key;
      const Buffer message = pattern(1 << 20);
      Op put;
      a.put(a.add_peer(b.address()).value(), {key}, message, {.context = &put}).check();
      next();
      const Errc status = await(put).status;
      const int taken = NoStandardStreams::taken();
      none.reset();
      EXPECT_OK(status);
      EXPECT_EQ(taken, 0) << "closed from stage " << closed_from;
    });
    EXPECT_TRUE(child.succeeds());
  }
}

TEST_P(StandardStreams, AreNoRoomForAConnection) {
  Child child([&](const Line&) {
    Node& a = open();
    Node& b = open({{"SENNIT_LOG", "off"}});
    ASSERT_OK(a.inject(a.add_peer(b.address()).value(), 1, {}));
    {
      const NoStandardStreams none;
      rlimit plenty{};
      getrlimit(RLIMIT_NOFILE, &plenty);
      const rlimit few{3, plenty.rlim_max};
      setrlimit(RLIMIT_NOFILE, &few);
      run_for(50ms);
      setrlimit(RLIMIT_NOFILE, &plenty);
    }
    until([&] { return b.probe(any_peer, 1).ok(); });
  });
  EXPECT_TRUE(child.succeeds());
}

class Descriptors : public testing::Test, protected Nodes {};

TEST_F(Descriptors, AnOrdinaryUsersRanksAllMeetAndMapEachOther) {
  constexpr std::size_t ranks = 40;
  Child launcher([&](const Line&) {
    // Two for each rank, the line to it that later ranks inherit, and a few for the endpoint.
    become_ordinary_user(3 * ranks + 32);
    Job job(ranks, only_shm, [](Rank& rank) {
      rank.node.allocate(8, {.key = Key{1}}).value().memory[0] = static_cast<std::byte>(rank.number);
      rank.all_to_all(64);
      Op gets;
      std::vector<std::byte> got(rank.peers.size());
      for (std::size_t i = 0; i < got.size(); ++i)
        ASSERT_OK(rank.node.get(rank.peers[i], {Key{1}}, room_of(got[i]), {.context = &gets}));
      rank.sleep_until([&] { return gets.completions.size() == got.size(); });
      for (std::size_t i = 0; i < got.size(); ++i) {
        if (i == rank.number) continue;
        EXPECT_EQ(rank.node.map(rank.peers[i], Key{1}).value().memory[0], static_cast<std::byte>(i));
      }
      rank.all_to_all(8);
      EXPECT_TRUE(rank.node.close().ok());
    });
    EXPECT_TRUE(job.succeeds());
  });
  EXPECT_TRUE(launcher.succeeds());
}

TEST_F(Descriptors, APairComesToShareOneSocketWhoeverDials) {
  for (int round = 0; round < 16; ++round) {
    Nodes pair;
    Node& a = pair.add(only_shm);
    Node& b = pair.add(only_shm);
    const Peer to_b = a.add_peer(b.address()).value();
    const Peer to_a = b.add_peer(a.address()).value();
    const auto before = entries_of("/proc/self/fd");
    ASSERT_OK(a.inject(to_b, 1, {}));
    if (round % 4 == 0) pair.until([&] { return b.probe(to_a, 1).ok(); });
    ASSERT_OK(b.inject(to_a, 1, {}));
    // One side may be ahead, and pass its next file before the other has noticed.
    if (round % 4 == 1) pair.until([&] { return a.probe(to_b, 1).ok(); });
    constexpr std::uint64_t messages = 60;
    for (std::uint64_t tag = 2; tag < messages; ++tag) {
      ASSERT_OK(a.inject(to_b, tag, pattern(1000)));
      ASSERT_OK(b.inject(to_a, tag, pattern(1000)));
    }
    pair.until([&] { return a.probe(to_b, messages - 1).ok() && b.probe(to_a, messages - 1).ok(); });
    pair.until([&] { return entries_of("/proc/self/fd") - before == 2; });
  }
}

TEST_F(Descriptors, WhatCannotBePassedYetArrivesLaterAndTakesNoneMeanwhile) {
  Child child([&](const Line&) {
    become_ordinary_user(128);
    Node& a = add(only_shm);
    Node& b = add(only_shm);
    const Peer to_b = a.add_peer(b.address()).value();
    const Key key = b.allocate(8).value().key;
    constexpr std::uint64_t messages = 64;
    {
      const Congestion congestion;
      const auto before = entries_of("/proc/self/fd");
      for (std::uint64_t tag = 0; tag < messages; ++tag) ASSERT_OK(a.inject(to_b, tag, pattern(1000, tag)));
      EXPECT_EQ(entries_of("/proc/self/fd") - before, 1);
      run_for(20ms);
      EXPECT_EQ(b.probe(any_peer, 0).status(), Errc::not_found);
    }
    for (std::uint64_t tag = 0; tag < messages; ++tag) {
      Buffer buffer(1000);
      Op received;
      ASSERT_OK(b.receive(any_peer, tag, buffer, {.context = &received}));
      ASSERT_OK(await(received).status);
      ASSERT_TRUE(same(buffer, pattern(1000, tag)));
    }

    Op flushed;
    ASSERT_OK(a.send(to_b, 0, Bytes(), {.context = &flushed, .level = Level::delivered}));
    ASSERT_OK(await(flushed).status);
    Op got;
    std::byte first{};
    {
      const Congestion congestion;
      ASSERT_OK(a.get(to_b, {key}, room_of(first), {.context = &got}));
      run_for(20ms);
    }
    EXPECT_OK(await(got).status);
    EXPECT_OK(a.map(to_b, key).status());
  });
  EXPECT_TRUE(child.succeeds());
}

TEST_F(Descriptors, ACloneDoesNotHideItsParentsDeathWhenTheyAreScarce) {
  Child observer([&](const Line&) {
    Child victim([](const Line& line) {
      Node node(only_shm);
      ASSERT_OK(node.inject(line.meet(node), 1, {}));
      while (!line.readable()) node.turn(1ms);
      line.await_signal();
      // No fork handler runs, so this child keeps the sockets. It ends when the observer does.
      if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0) line.signal();
      while (!line.readable()) usleep(1000);
      _exit(0);
    });
    const rlimit few{32, 32};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    Node& node = add(only_shm);
    const Peer peer = victim.meet(node);
    const auto before = entries_of("/proc/self/fd");
    Op watched;
    ASSERT_OK(node.watch(peer, &watched));
    until([&] { return node.probe(peer, 1).ok(); });
    until([&] { return entries_of("/proc/self/fd") - before == 1; });
    victim.signal();
    victim.await_signal();
    victim.kill();
    EXPECT_EQ(await(watched).status, Errc::peer_died);
  });
  EXPECT_TRUE(observer.succeeds());
}

}  // namespace
}  // namespace sennit::test

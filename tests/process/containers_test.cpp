// Processes of one host that have network, pid and IPC namespaces of their own.

#include <sched.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "process/exchanges.hpp"

namespace sennit::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// Longer than a socket's address.
const std::string directory = "/tmp/run dir " + std::string(120, 'x');
const Settings sharing{
    {"SENNIT_RUN_DIR", directory}, {"SENNIT_LINKS", "shm,tcp"}, {"SENNIT_INTERFACES", "all"}};

/// Runs `body` as the first process of a container.
std::function<void(const Line&)> contained(const std::function<void(const Line&)>& body) {
  return [=](const Line& line) {
    ASSERT_EQ(unshare(CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC), 0);
    Child first([&](const Line&) { body(line); });
    EXPECT_TRUE(first.succeeds());
  };
}

auto sockets() { return std::distance(fs::directory_iterator(directory), fs::directory_iterator()); }

using Containers = Exchanges;

TEST_F(Containers, ThatShareOnlyADirectoryUseShmAndLeaveItEmpty) {
  on_own_host([&] {
    const auto side = contained([&](const Line& line) {
      Node& node = add(sharing);
      const Peer peer = line.meet(node);
      exchange(node, peer);
      EXPECT_EQ(node.link_to(peer), "shm");
      EXPECT_TRUE(node.close().ok());
    });
    Child second(side);
    Child first([&](const Line&) { side(second); });
    EXPECT_TRUE(first.succeeds());
    EXPECT_TRUE(second.succeeds());
    EXPECT_EQ(sockets(), 0);
  });
}

TEST_F(Containers, ADeathIsSeenAndTheNextEndpointRemovesOnlyItsSocket) {
  on_own_host([&] {
    Child victim(contained([&](const Line& line) {
      Node& node = add(sharing);
      exchange(node, line.meet(node));
      line.await_signal();
      _exit(0);
    }));
    Node& node = add(sharing);
    const Peer peer = victim.meet(node);
    exchange(node, peer);
    Op received;
    ASSERT_OK(node.receive(peer, 2, MutableBytes(), {.context = &received}));
    victim.signal();
    EXPECT_EQ(await(received).status, Errc::peer_died);
    EXPECT_TRUE(victim.succeeds());

    std::ofstream(directory + "/the user's") << "own";
    EXPECT_EQ(sockets(), 3);
    { const Node next(sharing); }
    EXPECT_EQ(sockets(), 2);
    EXPECT_TRUE(fs::exists(directory + "/the user's"));
  });
}

TEST_F(Containers, AMessageOutlivesASenderThatWasNeverAnswered) {
  on_own_host([&] {
    const Settings only_shm{{"SENNIT_LINKS", "shm"}};
    Child sender(contained([&](const Line& line) {
      Node node(only_shm, sharing);
      ASSERT_OK(node.inject(line.meet(node), 1, bytes_of('m')));
      EXPECT_TRUE(node.close().ok());
    }));
    Node& node = add(only_shm, sharing);
    const Peer peer = sender.meet(node);
    EXPECT_TRUE(sender.succeeds());
    Op sent;
    Op received;
    char message = 0;
    const Status posted = node.send(peer, 1, Bytes(), {.context = &sent});
    EXPECT_EQ(posted ? await(sent).status : posted.code(), Errc::peer_closed);
    ASSERT_OK(node.receive(peer, 1, room_of(message), {.context = &received}));
    EXPECT_OK(await(received).status);
    EXPECT_EQ(message, 'm');
  });
}

TEST_F(Containers, AProgramThatExitsWithoutClosingLeavesNoSocket) {
  on_own_host([&] {
    Child program([&](const Line&) {
      add(sharing);
      std::exit(0);
    });
    EXPECT_TRUE(program.succeeds());
    EXPECT_EQ(sockets(), 0);
  });
}

TEST_F(Containers, ThatShareNothingAreToldHowTo) {
  const auto side = [&](const Line& line) {
    EXPECT_THAT(stderr_of([&] {
                  meet_over("tcp", line, {{"SENNIT_INTERFACES", "all"}, {"SENNIT_LOG", "warn"}});
                }),
                HasSubstr("give both one directory, and name it in SENNIT_RUN_DIR"));
  };
  on_two_hosts({"ip address add 192.0.2.1/24 dev wire", side},
               {"ip address add 192.0.2.2/24 dev wire", side});
}

TEST_F(Containers, ADirectoryThatCannotBeUsedIsRefusedWithItsCause) {
  for (const auto& [path, cause] : {std::pair("run", "absolute"),
                                    {"/no/such/parent", "No such file"},
                                    {"/dev/null", "Not a directory"},
                                    {"/proc", "socket"}}) {
    const Status refusal =
        Endpoint::open({.settings = {{"SENNIT_RUN_DIR", path}, {"SENNIT_LINKS", "shm"}}}).status();
    EXPECT_EQ(refusal, Errc::invalid_argument) << path;
    EXPECT_THAT(refusal.message(), testing::AllOf(HasSubstr("SENNIT_RUN_DIR"), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace sennit::test

// The ways in which an endpoint ends other than by a close that succeeds, and what its peers see of each.

#include <sys/wait.h>

#include <thread>

#include "support/child.hpp"
#include "support/node.hpp"

namespace sennit::test {
namespace {

class Leaving : public ProcessTest {
 protected:
  /// How a receive ends that names a child which greets this process and then leaves by `leave`.
  Errc receive_from_one_that(const std::function<void(Endpoint)>& leave, EndpointOptions options = {}) {
    Child leaver([&](const Line& line) {
      Node node(GetParam().settings);
      Op sent;
      ASSERT_OK(node.send(line.meet(node), 1, Bytes(), {.context = &sent, .level = Level::delivered}));
      while (!sent.done()) node.turn(forever);
      leave(std::move(node));
      line.await_signal();
    });
    options.settings = GetParam().settings;
    Node& node = add_with(options);
    const Peer peer = leaver.meet(node);
    std::array<Op, 2> received;
    EXPECT_OK(node.receive(peer, 2, MutableBytes(), {.context = &received[0]}));
    const Errc status = await(received[0]).status;
    EXPECT_OK(node.receive(peer, 1, MutableBytes(), {.context = &received[1]}));
    EXPECT_OK(await(received[1]).status);
    EXPECT_EQ(node.probe(peer, 2).status(), status);
    return status;
  }
};
ON_LINKS(Leaving, links_between_processes());

TEST_P(Leaving, ByACloseFailsTheReceivesThatNameIt) {
  EXPECT_EQ(receive_from_one_that([](Endpoint node) { EXPECT_TRUE(node.close().ok()); }), Errc::peer_closed);
}

TEST_P(Leaving, ByAnExitThatSucceedsIsAClose) {
  EXPECT_EQ(receive_from_one_that([](Endpoint) { std::exit(0); }), Errc::peer_closed);
}

TEST_P(Leaving, ByAnExitThatFailsIsADeath) {
  EXPECT_EQ(receive_from_one_that([](Endpoint) { std::exit(1); }, {.keep_receives = true}), Errc::peer_died);
}

TEST_P(Leaving, ByAnExitThatFailsIsADeathForAStaticEndpointToo) {
  Child leaver([&](const Line& line) {
    static Node node(GetParam().settings);
    Op sent;
    ASSERT_OK(node.send(line.meet(node), 1, Bytes(), {.context = &sent, .level = Level::delivered}));
    while (!sent.done()) node.turn(forever);
    std::exit(1);
  });
  Node& node = open();
  Op gone;
  ASSERT_OK(node.watch(leaver.meet(node), &gone));
  EXPECT_EQ(await(gone).status, Errc::peer_died);
}

TEST_P(Leaving, ByAnAbortIsADeath) {
  EXPECT_EQ(receive_from_one_that([](Endpoint node) {
              Op waiting;
              ASSERT_OK(node.receive(any_peer, 1, MutableBytes(), {.context = &waiting}));
              node.abort();
              std::array<Completion, 2> scratch;
              EXPECT_EQ(node.poll(scratch).size(), 1U);
              EXPECT_FALSE(node.close().ok());
            }),
            Errc::peer_died);
}

TEST_P(Leaving, ByAnExceptionIsADeath) {
  const auto fail = [](Endpoint node) {
    const auto work = [&] {
      const Endpoint local = std::move(node);
      throw std::runtime_error("the program has failed");
    };
    EXPECT_THROW(work(), std::runtime_error);
  };
  EXPECT_EQ(receive_from_one_that(fail), Errc::peer_died);
}

TEST_P(Leaving, ByACloseThatTimesOutIsNoDeath) {
  Node& node = open({{"SENNIT_UNEXPECTED_LIMIT", "1MiB"}});
  Node leaver(GetParam().settings, {{"SENNIT_LOG", "off"}});
  const Buffer message(never_eager);
  Op gone;
  ASSERT_OK(node.watch(node.add_peer(leaver.address()).value(), &gone));
  ASSERT_OK(leaver.send(leaver.add_peer(node.address()).value(), 1, message));
  until([&] {
    leaver.turn();
    return node.probe(any_peer, 1).ok();
  });
  const std::jthread closer([&] { EXPECT_FALSE(leaver.close(300ms).ok()); });
  EXPECT_EQ(await(gone).status, Errc::peer_closed);
}

TEST_P(Leaving, ByAnotherThreadsExitLosesNoInject) {
  for (const bool waiting : {false, true}) {
    Child sender([&](const Line& line) {
      Node& node = open();
      const Peer peer = line.meet(node);
      std::uint64_t accepted = 0;
      while (node.inject(peer, 1, Buffer(max_inject_size))) ++accepted;
      line.write(bytes_of(accepted));
      std::thread exiting([] {
        std::this_thread::sleep_for(10ms);
        std::exit(0);
      });
      while (waiting) node.turn(forever);  // NOLINT(bugprone-infinite-loop)
      exiting.join();
    });
    Node node(GetParam().settings);
    const Peer peer = sender.meet(node);
    std::uint64_t accepted = 0;
    sender.read(room_of(accepted));
    ASSERT_TRUE(sender.succeeds());
    for (Buffer buffer(max_inject_size); accepted > 0; --accepted) {
      Op received;
      ASSERT_OK(node.receive(peer, 1, buffer, {.context = &received}));
      while (!received.done()) node.turn(forever);
      ASSERT_OK(received.completions[0].status) << accepted << " are missing";
    }
  }
}

class Forked : public PairTest {
 protected:
  Forked() : PairTest({{"SENNIT_LOG", "off"}}) {}
};
ON_LINKS(Forked, links_named({"shm", "tcp"}));

TEST_P(Forked, AChildIsRefusedItsParentsEndpoint) {
  connect();
  const pid_t child = fork();
  if (child == 0) {
    std::array<Completion, 1> scratch;
    const bool refused = a.inject(to_b, 9, {}) == Errc::invalid_argument &&
                         a.send(to_b, 9, Bytes()) == Errc::invalid_argument &&
                         b.receive(to_a, 1, MutableBytes()) == Errc::invalid_argument &&
                         b.poll(scratch).empty() && b.wait(scratch).empty();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  settle();
  EXPECT_EQ(b.probe(to_a, 9).status(), Errc::not_found);
}

}  // namespace
}  // namespace sennit::test

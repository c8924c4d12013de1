#include <thread>

#include "support/child.hpp"

namespace sennit::test {
namespace {

class Close : public ProcessTest {
 protected:
  /// A child injects and leaves, by `leave`, while this process first polls `delay` later.
  void injects_arrive(std::uint64_t count, std::size_t size, Duration delay,
                      const std::function<void(Node&)>& leave) {
    Child sender([&](const Line& line) {
      Node& node = open();
      const Peer peer = line.meet(node);
      for (std::uint64_t i = 0; i < count; ++i) {
        const Buffer message = pattern(size, i);
        Status status;
        while ((status = node.inject(peer, i, message)) == Errc::busy) node.turn(forever);
        ASSERT_OK(status);
      }
      leave(node);
    });
    Node& node = open();
    const Peer peer = sender.meet(node);
    std::this_thread::sleep_for(delay);
    // What fits in the link does not keep the sender.
    const bool fits = count * size < 10'000;
    if (fits) {
      ASSERT_TRUE(sender.succeeds());
    }
    for (std::uint64_t i = 0; i < count; ++i) {
      Buffer buffer(size);
      Op received;
      ASSERT_OK(node.receive(peer, 0, buffer, {.context = &received, .ignore = ~0ULL}));
      ASSERT_OK(await(received).status) << "message " << i;
      ASSERT_EQ(await(received).tag, i);
      ASSERT_TRUE(same(buffer, pattern(size, i)));
    }
    Op gone;
    ASSERT_OK(node.watch(peer, &gone));
    EXPECT_EQ(await(gone).status, Errc::peer_closed);
    EXPECT_TRUE(fits || sender.succeeds());
  }

  static void close_cleanly(Node& node) { EXPECT_TRUE(node.close().ok()); }

  /// Both processes run `side`, which ends in a close.
  void on_both_sides(const std::function<void(Node&, Peer)>& side) {
    const auto run = [&](const Line& line) {
      // So that the one that closes second has not taken in a long message meanwhile.
      Node& node = open({{"SENNIT_UNEXPECTED_LIMIT", "1MiB"}, {"SENNIT_LOG", "off"}});
      side(node, line.meet(node));
    };
    Child other(run);
    run(other);
    EXPECT_TRUE(other.succeeds());
  }
};
ON_LINKS(Close, links_between_processes());

TEST_P(Close, DeliversInjectsToAPeerThatHasNotPolledYet) { injects_arrive(1000, 8, 2s, close_cleanly); }

TEST_P(Close, DeliversTenMebibytesOfInjectsToAPeerThatHasNotPolledYet) {
  injects_arrive(2560, max_inject_size, 2s, close_cleanly);
}

TEST_P(Close, DeliversInjectsThatOverflowThePeersSocket) {
  injects_arrive(70, max_inject_size, 300ms, close_cleanly);
}

TEST_P(Close, HappensAtExitIfTheProgramForgets) {
  injects_arrive(1000, 8, 0s, [](Node&) { std::exit(0); });
}

TEST_P(Close, WaitsForALargeSendToBeReceived) {
  const Buffer message = pattern(8 << 20);
  Child sender([&](const Line& line) {
    Node& node = open();
    Op sent;
    ASSERT_OK(node.send(line.meet(node), 1, message, {.context = &sent}));
    close_cleanly(node);
    EXPECT_OK(await(sent).status);
  });
  Node& node = open();
  const Peer peer = sender.meet(node);
  run_for(200ms);
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(node.receive(peer, 1, buffer, {.context = &received}));
  EXPECT_OK(await(received).status);
  EXPECT_TRUE(same(buffer, message));
  EXPECT_TRUE(sender.succeeds());
}

TEST_P(Close, CrossedWithSendsThatNeitherReceivesEndsAndNamesThePeer) {
  const Buffer message(never_eager);
  on_both_sides([&](Node& node, Peer peer) {
    Op sent;
    ASSERT_OK(node.send(peer, 1, message, {.context = &sent}));
    const CloseReport report = node.close();
    ASSERT_EQ(report.unconfirmed.size(), 1U);
    EXPECT_EQ(report.unconfirmed[0].peer, peer);
    EXPECT_NE(report.unconfirmed[0].reason, Errc::timed_out);
    EXPECT_EQ(await(sent).status, report.unconfirmed[0].reason);
  });
}

TEST_P(Close, CrossedWithBothLinksFullEnds) {
  const Buffer message(8000);
  on_both_sides([&](Node& node, Peer peer) {
    Counter sent;
    for (int i = 0; i < 2000; ++i) ASSERT_OK(node.send(peer, 1, message, {.quiet = true, .counter = &sent}));
    (void)node.close();
    EXPECT_EQ(sent.succeeded + sent.failed, 2000U);
  });
}

TEST_P(Close, CrossedAfterAnExchangeSucceedsOnBothSides) {
  for (int round = 0; round < (emulated() || GetParam().link == "ofi" ? 4 : 30); ++round) {
    const Buffer message = pattern(round % 2 == 0 ? 8 : 300'000);
    on_both_sides([&](Node& node, Peer peer) {
      Buffer buffer(message.size());
      Op sent;
      Op received;
      ASSERT_OK(node.receive(peer, 1, buffer, {.context = &received}));
      ASSERT_OK(node.send(peer, 1, message, {.context = &sent}));
      EXPECT_OK(await(received).status);
      close_cleanly(node);
      EXPECT_OK(await(sent).status);
    });
  }
}

TEST_P(Close, AtItsDeadlineNamesThePeerAndReleasesTheBuffer) {
  allow_many_endpoints();
  Node& node = open({{"SENNIT_LOG", "off"}});
  Node& deaf = open({{"SENNIT_UNEXPECTED_LIMIT", "1MiB"}});  // Too little to take the message in.
  const Peer peer = node.add_peer(deaf.address()).value();
  Buffer message = pattern(never_eager);
  Op sent;
  ASSERT_OK(node.send(peer, 1, message, {.context = &sent}));
  until([&] { return deaf.probe(any_peer, 1).ok(); });
  const CloseReport report = node.close(50ms);
  ASSERT_EQ(report.unconfirmed.size(), 1U);
  EXPECT_EQ(report.unconfirmed[0].peer, peer);
  EXPECT_EQ(report.unconfirmed[0].reason, Errc::timed_out);
  node.turn();
  ASSERT_TRUE(sent.done());
  EXPECT_EQ(sent.completions[0].status, Errc::timed_out);

  // The receiver must not pull these new bytes and call that a success.
  std::ranges::fill(message, std::byte{0});
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(deaf.receive(any_peer, 1, buffer, {.context = &received}));
  EXPECT_NE(await(received).status, Errc::ok);
}

TEST_P(Close, CancelsReceivesAndRefusesFurtherCalls) {
  Node& node = open();
  const Peer self = node.add_peer(node.address()).value();
  Op received;
  ASSERT_OK(node.receive(any_peer, 1, MutableBytes(), {.context = &received}));
  ASSERT_OK(node.inject(self, 2, {}));
  close_cleanly(node);
  EXPECT_EQ(await(received).status, Errc::cancelled);
  EXPECT_EQ(node.inject(self, 1, {}), Errc::closed);
  EXPECT_EQ(node.receive(any_peer, 1, MutableBytes()), Errc::closed);
  close_cleanly(node);
}

}  // namespace
}  // namespace sennit::test

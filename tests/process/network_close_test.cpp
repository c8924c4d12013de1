// Close, over the links that have a TCP connection, while the receiver reads nothing.

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <thread>

#include "process/refused_calls.hpp"
#include "support/child.hpp"

namespace sennit::test {
namespace {

class NetworkClose : public ProcessTest {
 protected:
  /// Makes the connection, so that the receiver can be stopped.
  Peer shake_hands(Node& node, const Line& line, bool first) {
    const Peer peer = line.meet(node);
    Op done;
    (first ? node.send(peer, 0, Bytes(), {.context = &done, .level = Level::delivered})
           : node.receive(peer, 0, MutableBytes(), {.context = &done}))
        .check();
    EXPECT_OK(await(done).status);
    line.signal();
    until([&] { return line.readable(); });
    line.await_signal();
    return peer;
  }
  /// More than the receiver's host takes in for it.
  void flood(Node& node, Peer peer) {
    for (std::size_t i = 0; i < count; ++i) ASSERT_OK(node.send(peer, 1, message, {.quiet = true}));
  }
  void expect_messages(Node& node, Peer peer, std::size_t expected) {
    for (std::size_t i = 0; i < expected; ++i) {
      Buffer buffer(message.size());
      Op received;
      ASSERT_OK(node.receive(peer, 1, buffer, {.context = &received}));
      ASSERT_OK(await(received).status);
      ASSERT_TRUE(same(buffer, message));
    }
  }

  static constexpr std::size_t count = 500;
  const Buffer message = pattern(8000);
};
ON_LINKS(NetworkClose, links_named({"tcp", "ofi_tcp", "ofi_rxd"}));

TEST_P(NetworkClose, ThatTimesOutIsNotSeenAsADeath) {
  Child receiver([&](const Line& line) {
    Node& node = open();
    const Peer peer = shake_hands(node, line, false);
    Op watched;
    ASSERT_OK(node.watch(peer, &watched));
    line.signal();
    line.await_signal();
    // The answer to this is a reset, which discards what the sender's host still had to send.
    (void)node.inject(peer, 2, {});
    EXPECT_EQ(await(watched).status, Errc::peer_closed);
  });
  Node& node = open({{"SENNIT_LOG", "error"}});
  const Peer peer = shake_hands(node, receiver, true);
  receiver.await_signal();
  receiver.stop();
  flood(node, peer);
  EXPECT_FALSE(node.close(50ms).ok());
  receiver.signal();
  receiver.resume();
  EXPECT_TRUE(receiver.succeeds());
}

class FullNetworkClose : public NetworkClose {};
ON_LINKS(FullNetworkClose, links_named({"tcp", "ofi_tcp", "ofi_rxd"}));

TEST_P(FullNetworkClose, OutlastsEveryTimeoutOfTheLink) {
  const Settings impatient{
      {"SENNIT_UNREACHABLE_TIMEOUT", "3s"}, {"SENNIT_CONNECT_TIMEOUT", "1s"}, {"SENNIT_LOG", "error"}};
  Child receiver([&](const Line& line) {
    Node& node = open(impatient);
    const Peer peer = shake_hands(node, line, false);
    line.signal();
    line.await_signal();
    expect_messages(node, peer, count);
    EXPECT_TRUE(node.close().ok());
  });
  Node& node = open(impatient);
  const Peer peer = shake_hands(node, receiver, true);
  receiver.await_signal();
  receiver.stop();
  flood(node, peer);
  const std::jthread waker([&] {
    std::this_thread::sleep_for(15s);
    receiver.signal();
    receiver.resume();
  });
  for (const auto& [who, reason] : node.close().unconfirmed) ADD_FAILURE() << describe(reason);
  EXPECT_TRUE(receiver.succeeds());
}

class TcpClose : public NetworkClose {};
ON_LINKS(TcpClose, links_named({"tcp"}));

TEST_P(TcpClose, NeedsNoSendQueueLength) {
  for (const std::size_t sent : {std::size_t{2}, count}) {
    Child sender([&](const Line& line) {
      refuse_call(SYS_ioctl, 1, SIOCOUTQ, ENOPROTOOPT);  // As gVisor does.
      Node& node = open();
      const Peer peer = line.meet(node);
      for (std::size_t i = 0; i < sent; ++i) ASSERT_OK(node.send(peer, 1, message, {.quiet = true}));
      EXPECT_TRUE(node.close(patience / 2).ok());
    });
    Node& node = open();
    const Peer peer = sender.meet(node);
    // This host takes in a few without the receiver's program.
    if (sent < count) {
      ASSERT_TRUE(sender.succeeds());
    }
    expect_messages(node, peer, sent);
    if (sent == count) {
      EXPECT_TRUE(sender.succeeds([&] { turn(); }));
    }
    (void)node.close();
  }
}

}  // namespace
}  // namespace sennit::test

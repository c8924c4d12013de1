// Which link a peer gets, and what the log says of it.

#include <gmock/gmock.h>

#include "support/child.hpp"
#include "support/network.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

class Links : public testing::Test, protected Nodes {
 protected:
  /// Sends a small and a large message each way.
  void exchange(Node& node, Peer peer) {
    for (const std::size_t size : {8, 300'000}) {
      const Buffer message = pattern(size);
      Buffer buffer(size);
      Op sent;
      Op received;
      ASSERT_OK(node.receive(peer, 1, buffer, {.context = &received}));
      ASSERT_OK(node.send(peer, 1, message, {.context = &sent, .level = Level::delivered}));
      EXPECT_OK(await(received).status);
      EXPECT_OK(await(sent).status);
      EXPECT_TRUE(same(buffer, message));
    }
  }

  void exchange_between(const std::string& first_setup, const std::string& second_setup) {
    const auto side = [&](const Line& line) {
      Node& node = add({{"SENNIT_INTERFACES", "all"}});
      const Peer peer = line.meet(node);
      exchange(node, peer);
      EXPECT_EQ(node.link_to(peer), "tcp");
      EXPECT_TRUE(node.close().ok());
    };
    on_two_hosts({first_setup, side}, {second_setup, side});
  }
};

TEST_F(Links, OneEndpointUsesThemAllAtOnceAndSaysWhy) {
  testing::internal::CaptureStderr();
  Node& node = add({{"SENNIT_LOG", "info"}, {"SENNIT_LINKS", "shm,tcp"}});
  std::map<std::string, Node*> peers{{"self", &node},
                                     {"shm", &add({{"SENNIT_LINKS", "shm,tcp"}})},
                                     {"tcp", &add({{"SENNIT_LINKS", "tcp"}})}};
  for (const auto& [link, other] : peers) {
    const Peer peer = node.add_peer(other->address()).value();
    EXPECT_EQ(node.link_to(peer), "");
    EXPECT_OK(node.inject(peer, 1, {}));
    until([other = other] { return other->probe(any_peer, 1).ok(); });
    EXPECT_EQ(node.link_to(peer), link);
  }
  EXPECT_TRUE(node.close().ok());
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, HasSubstr("uses self: it is this endpoint"));
  EXPECT_THAT(log, HasSubstr("uses shm: it is on this host"));
  EXPECT_THAT(log, testing::ContainsRegex(
                       "uses tcp: dialling 127.0.0.1:[0-9]+; not shm, as the peer does not offer it"));
  EXPECT_THAT(log, HasSubstr("closed after sending 3 messages: self 1, shm 1, tcp 1"));
}

TEST_F(Links, APeerWithNoneInCommonIsRefusedWithEachReason) {
  Node& node = add({{"SENNIT_LINKS", "shm"}});
  const Status refused = node.inject(node.add_peer(add({{"SENNIT_LINKS", "tcp"}}).address()).value(), 1, {});
  EXPECT_EQ(refused, Errc::peer_unreachable);
  EXPECT_THAT(refused.message(), HasSubstr("not shm, as the peer does not offer it"));
  EXPECT_THAT(refused.message(), HasSubstr("not tcp, as SENNIT_LINKS leaves it out"));
}

TEST_F(Links, TcpCrossesIpv4) {
  exchange_between("ip address add 192.0.2.1/24 dev wire", "ip address add 192.0.2.2/24 dev wire");
}

TEST_F(Links, TcpCrossesIpv6) {
  exchange_between("ip address add 2001:db8::1/64 dev wire nodad",
                   "ip address add 2001:db8::2/64 dev wire nodad");
}

TEST_F(Links, TcpCrossesLinkLocalIpv6) {
  exchange_between("ip address add fe80::1/64 dev wire nodad", "ip address add fe80::2/64 dev wire nodad");
}

TEST_F(Links, TcpTriesTheSecondAddressAndChecksWhoAnswers) {
  // Each host's first address has no route from the other, and its second is in no subnet of the other's.
  const auto setup = [](char me, char other) {
    return std::string("ip address add 198.51.100.") + me + "/32 dev wire && ip address add 192.0.2." + me +
           "/32 dev wire && ip route add 192.0.2." + other + " dev wire src 192.0.2." + me;
  };
  exchange_between(setup('1', '2'), setup('2', '1'));
}

TEST_F(Links, AHostThatFallsSilentIsUnreachable) {
  for (const bool sending : {true, false}) {
    const auto stayer = [&](const Line& line) {
      Node& node =
          add({{"SENNIT_INTERFACES", "all"}, {"SENNIT_UNREACHABLE_TIMEOUT", "2s"}, {"SENNIT_LOG", "off"}});
      const Peer peer = line.meet(node);
      exchange(node, peer);
      line.await_signal();
      Op op;
      ASSERT_OK(sending ? node.send(peer, 2, Bytes(), {.context = &op, .level = Level::arrived})
                        : node.receive(peer, 2, MutableBytes(), {.context = &op}));
      node.turn(patience);
      EXPECT_EQ(await(op).status, Errc::peer_unreachable);
      line.signal();
    };
    const auto leaver = [&](const Line& line) {
      Node& node = add({{"SENNIT_INTERFACES", "all"}});
      exchange(node, line.meet(node));
      run_for(100ms);
      shell("ip address flush dev wire");
      line.signal();
      line.await_signal();
    };
    on_two_hosts({"ip address add 192.0.2.1/24 dev wire", stayer},
                 {"ip address add 192.0.2.2/24 dev wire", leaver});
  }
}

}  // namespace
}  // namespace sennit::test

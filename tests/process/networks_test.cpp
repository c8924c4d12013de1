// Odd networks, between two namespaces.

#include <fstream>
#include <thread>

#include "process/exchanges.hpp"

namespace sennit::test {
namespace {

const std::string first_host = "ip address add 192.0.2.1/24 dev wire";
const std::string second_host = "ip address add 192.0.2.2/24 dev wire";

/// A command that has this host drop the packets that `match`.
std::string firewall(const std::string& match) {
  return "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule "
         "inet wall in iifname wire " +
         match + " drop'";
}

class Networks : public Exchanges {
 protected:
  std::function<void(const Line&)> side(Settings settings = {}) {
    settings.emplace("SENNIT_INTERFACES", "all");
    return [this, settings](const Line& line) { meet_over("tcp", line, settings); };
  }
  void exchange_between(const std::string& first_setup, const std::string& second_setup) {
    on_two_hosts({first_setup, side()}, {second_setup, side()});
  }
  Node& open(Settings settings = {}) {
    return add(std::move(settings), {{"SENNIT_INTERFACES", "all"}, {"SENNIT_LOG", "off"}});
  }
};

TEST_F(Networks, TcpCrossesIpv4) {
  exchange_between("ip address add 192.0.2.1/24 dev wire", "ip address add 192.0.2.2/24 dev wire");
}

TEST_F(Networks, TcpCrossesIpv6) {
  exchange_between("ip address add 2001:db8::1/64 dev wire nodad",
                   "ip address add 2001:db8::2/64 dev wire nodad");
}

TEST_F(Networks, TcpCrossesLinkLocalIpv6) {
  exchange_between("ip address add fe80::1/64 dev wire nodad", "ip address add fe80::2/64 dev wire nodad");
}

TEST_F(Networks, TcpTriesTheSecondAddressAndChecksWhoAnswers) {
  // Each host's first address has no route from the other, and its second is in no subnet of the other's.
  const auto setup = [](char me, char other) {
    return std::string("ip address add 198.51.100.") + me + "/32 dev wire && ip address add 192.0.2." + me +
           "/32 dev wire && ip route add 192.0.2." + other + " dev wire src 192.0.2." + me;
  };
  exchange_between(setup('1', '2'), setup('2', '1'));
}

TEST_F(Networks, ALinkLocalPeerIsSoughtOnEachOfTheDiallersInterfaces) {
  const std::string decoy =
      "ip link add decoy type veth peer name stub && ip link set decoy up && ip link set stub up && ";
  on_two_hosts(
      {decoy + "ip address add fe80::9/64 dev decoy nodad && ip address add fe80::1/64 dev wire nodad && " +
           firewall("tcp flags == syn"),
       side({{"SENNIT_INTERFACES", "wire"}})},
      {"ip address add fe80::2/64 dev wire nodad", side()});
}

TEST_F(Networks, ABridgeWithOneAddressOnBothHostsIsPassedOver) {
  const std::string bridge =
      "ip link add docker0 type bridge && ip address add 172.17.0.1/16 dev docker0 && ip link set docker0 up "
      "&& ";
  const auto bridge_first = side({{"SENNIT_INTERFACES", "docker0,wire"}});
  exchange_between(bridge + first_host, bridge + second_host);
  on_two_hosts({bridge + first_host, bridge_first}, {bridge + second_host, bridge_first});
}

TEST_F(Networks, AFirewallsFourPortsServeFourEndpointsAndTheFifthIsToldWhy) {
  const auto four = [&](const Line& line) {
    const Settings settings{{"SENNIT_PORTS", " 5000 - 5003 "}};
    for (int i = 0; i < 4; ++i) {
      Node& node = open(settings);
      exchange(node, line.meet(node));
    }
    EXPECT_THAT(Endpoint::open({.settings = settings}).status().message(),
                testing::HasSubstr("SENNIT_PORTS=5000-5003"));
    line.signal();
    until([&] { return line.readable(); });
  };
  const std::string wall = " && " + firewall("tcp flags == syn tcp dport != 5000-5003");
  on_two_hosts({first_host + wall, four}, {second_host + wall, four});
}

TEST_F(Networks, ClonedHostsWithTheSamePortsReachEachOther) {
  // The first host's endpoint has the second's port itself, or else a sibling that makes no calls has it.
  for (const bool sibling : {false, true}) {
    const auto clone = [&](bool first) {
      return [&, first](const Line& line) {
        const Settings settings{{"SENNIT_PORTS", "5000-5001"}, {"SENNIT_INTERFACES", "all"}};
        const std::optional<Node> idle = first && sibling ? std::optional<Node>(settings) : std::nullopt;
        Node& node = add(settings);
        line.write(node.address().bytes());
        Buffer theirs(Address::size);
        line.read(theirs);
        // A clone has this host's boot id and network namespace, and so its place.
        std::ranges::copy(node.address().bytes().subspan(8, 8), theirs.begin() + 8);
        exchange(node, node.add_peer(Address::from_bytes(theirs).value()).value());
        EXPECT_TRUE(node.close().ok());
      };
    };
    on_two_hosts({first_host + " && " + firewall("tcp flags == syn"), clone(true)},
                 {second_host, clone(false)});
  }
}

TEST_F(Networks, AnAddressThatLeadsToAnotherEndpointAtTheSamePortIsPassedOver) {
  // Each host has a private network with the same subnet, in which the other's address leads back to it.
  const auto setup = [](char me, char other) {
    return std::string(
               "ip link add inner type veth peer name stub && ip link set inner up && ip address add "
               "198.51.100.") +
           me + "/24 dev inner && ip route add local 198.51.100." + other +
           " dev lo && ip address add 192.0.2." + me + "/24 dev wire";
  };
  // Each kernel has only one port to pick for a listener that comes before any connection.
  const auto one_port = [&](const std::string& advertised) {
    return [&, advertised](const Line& line) {
      const char* range = "/proc/sys/net/ipv4/ip_local_port_range";
      std::ofstream(range) << "5000 5000";
      Node& node = open({{"SENNIT_ADVERTISE", advertised}});
      std::ofstream(range) << "5000 6000";
      ASSERT_THAT(node.address().location(), testing::EndsWith(":5000"));
      exchange(node, line.meet(node));
      EXPECT_TRUE(node.close().ok());
    };
  };
  on_two_hosts({setup('1', '2'), one_port("198.51.100.1,192.0.2.1")},
               {setup('2', '1'), one_port("198.51.100.2,192.0.2.2")});
}

TEST_F(Networks, AHostWithTwoAddressesTakesAClosersMessageWhileItsProgramMakesNoCalls) {
  const auto sender = [&](const Line& line) {
    Node& node = open();
    ASSERT_OK(node.inject(line.meet(node), 1, {}));
    EXPECT_TRUE(node.close(patience).ok());
    line.signal();
  };
  const auto receiver = [&](const Line& line) {
    Node& node = open();
    const Peer peer = line.meet(node);
    line.await_signal();
    until([&] { return node.probe(peer, 1).ok(); });
  };
  on_two_hosts({first_host + " && ip address add 2001:db8::1/64 dev wire nodad", sender},
               {second_host + " && ip address add 2001:db8::2/64 dev wire nodad", receiver});
}

TEST_F(Networks, APathThatDropsLargePacketsMakesThePeerUnreachable) {
  const auto sender = [&](const Line& line) {
    Node& node = open({{"SENNIT_UNREACHABLE_TIMEOUT", "3s"}});
    const Buffer message = pattern(20'000);
    Op sent;
    ASSERT_OK(node.send(line.meet(node), 1, message, {.context = &sent, .level = Level::delivered}));
    until([&] { return node.turn(10ms), sent.done(); });
    EXPECT_EQ(await(sent).status, Errc::peer_unreachable);
    line.signal();
  };
  const auto receiver = [&](const Line& line) {
    Node& node = open();
    line.meet(node);
    until([&] { return node.turn(10ms), line.readable(); });
  };
  on_two_hosts({first_host, sender}, {second_host + " && " + firewall("meta length gt 1400"), receiver});
}

TEST_F(Networks, AHostThatCannotBeDialledIsReachedOverItsOwnConnection) {
  exchange_between(first_host + " && " + firewall("tcp flags == syn"), second_host);
}

TEST_F(Networks, AHostBehindNatIsReachedAtTheAddressThatItAdvertises) {
  const std::string nat =
      " && nft 'add table ip nat; add chain ip nat in { type nat hook prerouting priority 0; }; add rule ip "
      "nat in ip daddr 198.51.100.1 dnat to 192.0.2.1'";
  on_two_hosts(
      {first_host + nat, side({{"SENNIT_ADVERTISE", "198.51.100.1"}})},
      {second_host + " && ip route add 198.51.100.1 via 192.0.2.1 && " + firewall("tcp flags == syn") +
           " && nft add rule inet wall in ip saddr 192.0.2.1 ip protocol tcp drop",
       side()});
}

TEST_F(Networks, AServerThatRestartsUnseenFailsOldOperationsAndServesNewOnes) {
  const auto client = [&](const Line& line) {
    Node& node = open({{"SENNIT_KEY", "open sesame"}});
    const Address port = Address::resolve("192.0.2.2:7000").value();
    for (const bool restarted : {false, true}) {
      const Peer peer = node.add_peer(port).value();
      Op sent;
      ASSERT_OK(node.send(peer, 1, Bytes(), {.context = &sent, .level = Level::delivered}));
      ASSERT_OK(await(sent).status);
      line.signal();
      if (restarted) return;
      line.await_signal();
      Op stale;
      ASSERT_OK(node.send(peer, 1, Bytes(), {.context = &stale, .level = Level::delivered}));
      EXPECT_EQ(await(stale).status, Errc::peer_died);
    }
  };
  const auto server = [&](const Line& line) {
    const auto serve = [](const Line&) {
      for (Node node(
               EndpointOptions{.settings = {{"SENNIT_KEY", "open sesame"}, {"SENNIT_INTERFACES", "wire"}},
          .listen = ":7000"});
           ;)
        node.turn(1s);
    };
    Child first(serve);
    line.await_signal();
    shell(
        "nft 'add table inet wall; add chain inet wall out { type filter hook output priority 0; policy "
        "drop; }'");
    first.kill();
    const Child second(serve);
    line.signal();
    std::this_thread::sleep_for(50ms);
    shell("nft delete table inet wall");
    line.await_signal();
  };
  on_two_hosts({first_host, client}, {second_host, server});
}

class Partition : public Networks, public testing::WithParamInterface<bool> {
 protected:
  void expect_report(Duration limit) {
    const auto stayer = [&](const Line& line) {
      Node& node = open({{"SENNIT_UNREACHABLE_TIMEOUT", "3s"}});
      const Peer peer = line.meet(node);
      exchange(node, peer);
      line.await_signal();
      const auto start = Clock::now();
      Op op;
      ASSERT_OK(GetParam() ? node.send(peer, 2, Bytes(), {.context = &op, .level = Level::arrived})
                           : node.receive(peer, 2, MutableBytes(), {.context = &op}));
      node.turn(patience);
      EXPECT_EQ(await(op).status, Errc::peer_unreachable);
      EXPECT_LT(Clock::now() - start, limit);
      std::cout << "reported after " << (Clock::now() - start) / 1ms << " ms\n";
      line.signal();
    };
    const auto leaver = [&](const Line& line) {
      Node& node = open();
      exchange(node, line.meet(node));
      run_for(50ms);
      // Both ways, since a late ack from here would show that this host had been within reach until then.
      shell(firewall("") +
            " && nft 'add chain inet wall out { type filter hook output priority 0; policy drop; }'");
      line.signal();
      line.await_signal();
    };
    on_two_hosts({first_host, stayer}, {second_host, leaver});
  }
};
class FullPartition : public Partition {};
const auto activity = [](const auto& each) { return each.param ? "sending" : "idle"; };
INSTANTIATE_TEST_SUITE_P(, Partition, testing::Bool(), activity);
INSTANTIATE_TEST_SUITE_P(, FullPartition, testing::Bool(), activity);

TEST_P(Partition, MakesThePeerUnreachable) { expect_report(patience); }
TEST_P(FullPartition, IsReportedWithinTheSetTime) { expect_report(3s); }

}  // namespace
}  // namespace sennit::test

// Hosts with several routes between them, and routes that fail.

#include "network/traffic.hpp"

namespace sennit::test {
namespace {

const Settings between_hosts{{"SENNIT_LINKS", "tcp"}, {"SENNIT_INTERFACES", "all"}};

/// Gives a host `count` interfaces over its one wire, each in a subnet of its own.
std::string with_routes(int host, int count) {
  return "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore && for i in $(seq 0 " + std::to_string(count - 1) +
         "); do ip link add link wire rail$i type macvlan && ip address add 198.18.$i." +
         std::to_string(host) + "/24 dev rail$i && ip link set rail$i up || exit; done";
}

void drop(const std::string& match) {
  shell(
      "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule "
      "inet wall in " +
      match + " drop'");
}

class Rails : public testing::Test, protected Traffic {
 protected:
  using Step = std::function<void(Node&, Peer)>;

  /// The first host dials, and runs `steer`. The second trades messages with it for as long as it asks.
  void steer_traffic(int routes, const Step& steer, const Settings& more = {}) {
    const auto first = [&](const Line& line) {
      Node& node = add(between_hosts, more);
      const Peer peer = line.meet(node);
      steer(node, peer);
      ask(node, peer, 0);
      EXPECT_TRUE(node.close().ok());
    };
    const auto second = [&](const Line& line) {
      Node& node = add(between_hosts, more);
      for (const Peer peer = line.meet(node); !HasFailure();) {
        std::size_t size = 0;
        Op asked;
        ASSERT_OK(node.receive(any_peer, 2, room_of(size), {.context = &asked}));
        until([&] { return node.turn(1ms), asked.done(); });
        if (size == 0) break;
        trade(node, peer, size);
      }
      (void)node.close();
    };
    on_two_hosts({with_routes(1, routes), first}, {with_routes(2, routes), second});
  }
  void ask(Node& node, Peer peer, std::size_t size) {
    ASSERT_OK(node.inject(peer, 2, bytes_of(size)));
    if (size > 0) trade(node, peer, size);
  }
  static std::vector<RailState> rails_of(const Node& node) {
    return node.snapshot().value().peers.at(0).rails;
  }
  /// Trades bulk data until that many rails are up, and each of those has carried some of it.
  void use_rails(Node& node, Peer peer, std::ptrdiff_t count) {
    ask(node, peer, 1);
    std::map<std::string, std::uint64_t> before;
    for (const RailState& rail : rails_of(node)) before[rail.route] = rail.bytes_sent;
    until([&] {
      ask(node, peer, 8 << 20);
      return HasFailure() || count == std::ranges::count_if(rails_of(node), [&](const RailState& rail) {
                               return rail.up && rail.bytes_sent > before[rail.route] + (1 << 20);
                             });
    });
  }
};

TEST_F(Rails, BulkDataTakesEveryRouteAndSmallMessagesOne) {
  // More than an address holds.
  steer_traffic(7, [&](Node& node, Peer peer) {
    for (int i = 0; i < 100; ++i) ask(node, peer, 100);
    EXPECT_EQ(rails_of(node).size(), 1U);
    use_rails(node, peer, 7);
  });
}

TEST_F(Rails, AnyButTheLastMayBeLostAndIsTakenBack) {
  for (const Settings& settings : {Settings(), with_key}) {
    steer_traffic(
        2,
        [&](Node& node, Peer peer) {
          for (const std::string name : {"rail0", "rail1"}) {
            use_rails(node, peer, 2);
            name == "rail0" ? drop("iifname rail0") : shell("ip link set rail1 down");
            // A rail that seems slow is given nothing for a while, and until then its loss is not noticed.
            until([&] {
              ask(node, peer, 8 << 20);
              return HasFailure() || !std::ranges::all_of(rails_of(node), &RailState::up);
            });
            ask(node, peer, 8 << 20);
            name == "rail0" ? shell("nft delete table inet wall") : shell("ip link set rail1 up");
          }
          use_rails(node, peer, 2);
          EXPECT_GE(rail_totals(node).resumes, 2U);
        },
        settings);
  }
}

TEST_F(Rails, ASlowReaderGetsAllThatWasSentBeforeAClose) {
  constexpr std::size_t count = 400;
  const Buffer message = pattern(60'000);
  const auto sender = [&](const Line& line) {
    Node& node = add(between_hosts);
    const Peer peer = line.meet(node);
    for (std::size_t i = 0; i < count; ++i)
      ASSERT_OK(insist([&] { return node.send(peer, 1, message, {.quiet = true}); }));
    EXPECT_TRUE(node.close().ok());
  };
  const auto receiver = [&](const Line& line) {
    Node& node = add(between_hosts);
    line.meet(node);
    std::vector<Buffer> rooms(count, Buffer(message.size()));
    Op received;
    for (Buffer& room : rooms) ASSERT_OK(node.receive(any_peer, 1, room, {.context = &received}));
    until([&] { return std::this_thread::sleep_for(30ms), received.completions.size() == count; });
    for (const Buffer& room : rooms) ASSERT_TRUE(same(room, message));
  };
  on_two_hosts({with_routes(1, 2), sender}, {with_routes(2, 2), receiver});
}

TEST_F(Rails, SmallMessagesMoveToAnotherRouteWhenTheirsIsLost) {
  steer_traffic(2,
                [&](Node& node, Peer peer) {
                  ask(node, peer, 100);
                  drop("ip saddr " + rails_of(node).at(0).route);
                  ask(node, peer, 100);
                  EXPECT_EQ(rails_of(node).size(), 2U);
                },
                {{"SENNIT_UNREACHABLE_TIMEOUT", "10s"}});
}

TEST_F(Rails, AConnectionThatIsForgottenWithoutAWordIsReplaced) {
  steer_traffic(1,
                [&](Node& node, Peer peer) {
                  ask(node, peer, 100);
                  // As a NAT does, it lets through only connections whose start it has seen.
                  shell(
                      "nft 'add table inet nat; add set inet nat seen { type inet_service; flags dynamic; };"
                      "add chain inet nat out { type filter hook output priority 0; }; add chain inet nat in "
                      "{ type filter hook input priority 0; };"
                      "add rule inet nat out tcp flags == syn add @seen { tcp sport }; add rule inet nat in "
                      "tcp dport != @seen drop'");
                  ask(node, peer, 3 << 20);
                  EXPECT_EQ(rail_totals(node).resumes, 1U);
                },
                {{"SENNIT_UNREACHABLE_TIMEOUT", "10s"}});
}

TEST_F(Rails, FirstContactTriesAThirdAddressAndAName) {
  const auto side = [&](bool first) {
    return [&, first](const Line& line) {
      Node& node = add(between_hosts, {{"SENNIT_ADVERTISE", first ? "198.18.0.1, localhost" : "auto"}});
      if (first) {
        EXPECT_THAT(node.snapshot().value().links.back().detail,
                    testing::HasSubstr("198.18.0.1 and 127.0.0.1"));
        drop("tcp flags == syn");
      } else {
        shell(
            "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; };"
            "add rule inet wall in iifname { rail0, rail1 } ip protocol tcp reject with icmp "
            "host-prohibited'");
      }
      trade(node, line.meet(node), 100);
      EXPECT_TRUE(node.close().ok());
    };
  };
  on_two_hosts({with_routes(1, 3), side(true)}, {with_routes(2, 3), side(false)});
}

}  // namespace
}  // namespace sennit::test

// Hosts with several ports and many peers: spreading, rails, failover, and what each peer costs.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <deque>

#include "rdma/guest.hpp"

namespace sennit::test {
namespace {

/// Two hosts, with a port on each of two networks that do not reach each other.
class TwoFabrics : public InGuest<testing::TestWithParam<LinkCase>>, protected Nodes {
 protected:
  static void SetUpTestSuite() {
    shell(R"(ip link add veth2 type veth peer name veth3
             for end in 2 3; do ip link set veth$end mtu 4200 up; done
             for end in 2 3; do
               ip address add 198.51.100.$end/24 dev veth$end && rdma link add rxe$end type rxe netdev veth$end
               until grep -q ACTIVE /sys/class/infiniband/rxe$end/ports/1/state; do sleep 0.1; done
             done)");
  }
  static void TearDownTestSuite() { shell("rdma link del rxe2 && rdma link del rxe3 && ip link del veth2"); }
  void TearDown() override {
    for (Node* node : nodes) (void)node->close(Duration::zero());
  }

  void open(const char* first, const char* second, Settings more = {}) {
    more.insert({{"SENNIT_LINKS", GetParam().link}, {"SENNIT_RC_TIMEOUT", "64ms"}, {"SENNIT_LOG", "off"}});
    nodes = {&add({{"SENNIT_RDMA_DEVICE", first}}, more), &add({{"SENNIT_RDMA_DEVICE", second}}, more)};
    peers = {nodes[0]->add_peer(nodes[1]->address()).value(),
             nodes[1]->add_peer(nodes[0]->address()).value()};
  }

  /// Messages of all sizes in both directions, with `midway` done while they are under way.
  void trade(const std::function<void()>& midway = [] {}) {
    constexpr std::uint64_t count = 100;
    const auto size_of = [](std::uint64_t i) { return i % 25 == 24 ? 300'000 : i % 5 == 0 ? 6000 : i; };
    std::deque<Buffer> messages;
    std::deque<Buffer> buffers;
    std::deque<Op> received;
    Counter sent;
    for (std::uint64_t i = 0; i < count; ++i) {
      if (i == count / 4) midway();
      const std::size_t side = i % 2;
      ASSERT_OK(nodes[1 - side]->receive(peers[1 - side], 0, buffers.emplace_back(size_of(i)),
                                         {.context = &received.emplace_back(), .ignore = ~0ULL}));
      ASSERT_OK(nodes[side]->send(peers[side], i, messages.emplace_back(pattern(size_of(i), i)),
                                  {.quiet = true, .counter = &sent}));
      turn();
    }
    for (std::uint64_t i = 0; i < count; ++i) {
      ASSERT_OK(await(received[i]).status);
      ASSERT_EQ(await(received[i]).tag, i);
      ASSERT_TRUE(same(buffers[i], messages[i]));
    }
    until([&] { return sent.succeeded == count; });
  }

  std::vector<Node*> nodes;
  std::array<Peer, 2> peers{};
};
ON_LINKS(TwoFabrics, links_named({"rc", "ud"}));

TEST_P(TwoFabrics, AHostsEndpointsSpreadOverItsPortsAndStillReachEachOther) {
  std::map<std::string, int> users;
  for (int i = 0; i < 8; ++i) {
    nodes.push_back(&add({{"SENNIT_LINKS", GetParam().link}}));
    const std::vector<LinkState> links = nodes.back()->snapshot().value().links;
    ++users[std::ranges::find(links, GetParam().link, &LinkState::name)->detail.substr(0, 4)];
  }
  EXPECT_THAT(users, testing::AllOf(testing::SizeIs(4), testing::Each(testing::Pair(testing::_, 2))));
  for (Node* to : std::span(nodes).subspan(1, 3)) {
    Op sent;
    ASSERT_OK(nodes[0]->send(nodes[0]->add_peer(to->address()).value(), 1, Bytes(),
                             {.context = &sent, .level = Level::delivered}));
    EXPECT_OK(await(sent).status);
  }
}

TEST_P(TwoFabrics, APeerOnOnlyTheOtherFabricIsReachedThere) {
  open("rxe0,rxe2", "rxe3");
  const BadWire first("loss 100%");
  trade();
}

TEST_P(TwoFabrics, APortThatGoesDownFailsOverToAnother) {
  open("rxe0,rxe2", "rxe1,rxe3");
  trade();
  trade([] { shell("ip link set veth1 down"); });
  shell(
      "ip link set veth1 up && until grep -q ACTIVE /sys/class/infiniband/rxe0/ports/1/state; do sleep 0.1; "
      "done");
  std::optional<BadWire> silent;  // This time no event says so.
  trade([&] { silent.emplace("loss 100%", "veth2 veth3"); });
  EXPECT_EQ(nodes[0]->link_to(peers[0]), GetParam().link);
}

TEST_P(TwoFabrics, TheLastPortFailsOverToTcp) {
  open("rxe0", "rxe1", {{"SENNIT_LINKS", GetParam().link + ",tcp"}, {"SENNIT_UNREACHABLE_TIMEOUT", "4s"}});
  trade();
  EXPECT_EQ(nodes[0]->link_to(peers[0]), GetParam().link);
  std::optional<BadWire> silent;
  trade([&] { silent.emplace("loss 100%"); });
  trade();
  for (const std::size_t side : {0U, 1U}) EXPECT_EQ(nodes[side]->link_to(peers[side]), "tcp");
}

TEST_P(TwoFabrics, ReadsUseEveryRailWithOneQueuePairEachAndOutliveOne) {
  if (GetParam().link != "rc") GTEST_SKIP() << "only rc reads";
  constexpr std::size_t size = 4 << 20;
  const std::uint64_t pairs = shim::counts().rc_pairs;
  open("rxe0,rxe2", "rxe1,rxe3");
  const std::array memory{nodes[0]->allocate(size).value(), nodes[1]->allocate(size).value()};
  std::uint64_t round = 0;
  const auto get = [&](std::size_t side) {
    std::ranges::copy(pattern(size, ++round), memory[1 - side].memory.begin());
    Op got;
    ASSERT_OK(nodes[side]->get(peers[side], {memory[1 - side].key}, memory[side].memory, {.context = &got}));
    ASSERT_OK(await(got).status);
    ASSERT_TRUE(same(memory[0].memory, memory[1].memory));
  };
  for (std::size_t i = 0; i < 6; ++i) get(i % 2);
  shim::Counts warm = shim::counts();
  for (std::size_t i = 0; i < 4; ++i) get(i % 2);
  shim::Counts after = shim::counts();
  for (const char* device : {"rxe0", "rxe1", "rxe2", "rxe3"})
    EXPECT_GT(after.read_bytes[device] - warm.read_bytes[device], size / 4) << device;
  EXPECT_EQ(after.registrations, warm.registrations);
  EXPECT_EQ(after.rc_pairs, pairs + 4) << "there is one at each end of each rail";
  {
    const BadWire silent("loss 100%", "veth2 veth3");
    for (std::size_t i = 0; i < 4; ++i) get(i % 2);
  }
  warm = shim::counts();
  until([&] {
    get(0);
    return HasFailure() || shim::counts().read_bytes["rxe2"] > warm.read_bytes["rxe2"];
  });
}

class ManyPeers : public InGuest<ProcessTest> {};
ON_LINKS(ManyPeers, links_named({"rc", "ud"}));

TEST_P(ManyPeers, ThatDialEachOtherAtOnceShareOneQueuePairAndOneSocket) {
  constexpr std::size_t count = 5;
  const Settings one_port{{"SENNIT_RDMA_DEVICE", "rxe0"}};
  std::vector<Node*> nodes;
  while (nodes.size() < count) nodes.push_back(&open(one_port));
  const std::uint64_t pairs = shim::counts().rc_pairs;
  const std::ptrdiff_t descriptors = entries_of("/proc/self/fd");
  Counter ended;
  for (std::size_t one = 0; one < count; ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      for (const auto& [from, to] :
           {std::pair(nodes[one], nodes[other]), std::pair(nodes[other], nodes[one])}) {
        ASSERT_OK(to->receive(any_peer, 1, MutableBytes(), {.quiet = true, .counter = &ended}));
        ASSERT_OK(from->inject(from->add_peer(to->address()).value(), 1, {}));
      }
    }
  }
  constexpr std::size_t ends = count * (count - 1);
  until([&] { return ended.succeeded == ends; });
  until([&] { return std::cmp_less_equal(entries_of("/proc/self/fd") - descriptors, ends); });
  EXPECT_EQ(shim::counts().rc_pairs - pairs, GetParam().link == "rc" ? ends : 0);
}

TEST_P(ManyPeers, NeedNoDescriptorEachAndADeathIsStillReported) {
  constexpr std::size_t count = 40;
  const Settings settings{{"SENNIT_RDMA_DEVICE", "rxe0"}, {"SENNIT_UNREACHABLE_TIMEOUT", "9s"}};
  Child others([&](const Line& line) {
    for (std::size_t i = 0; i < count; ++i) line.meet(open(settings));
    for (;; std::this_thread::sleep_for(1ms)) turn();
  });
  Child crowded([&](const Line&) {
    Node& node = open(settings);
    std::vector<Peer> peers;
    while (peers.size() < count) peers.push_back(others.meet(node));
    const auto most = static_cast<rlim_t>(entries_of("/proc/self/fd")) + count / 2;
    const rlimit limit{most, most};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    for (std::size_t i = 0; i < 2 * count; ++i) {
      Op sent;
      ASSERT_OK(node.send(peers[i % count], 1, Bytes(), {.context = &sent, .level = Level::delivered}));
      ASSERT_OK(await(sent).status);
      ASSERT_EQ(node.link_to(peers[i % count]), GetParam().link);
    }
    Op received;
    ASSERT_OK(node.receive(peers[0], 1, MutableBytes(), {.context = &received}));
    ::kill(others.pid(), SIGKILL);
    EXPECT_EQ(await(received).status, Errc::peer_died);
  });
  EXPECT_TRUE(crowded.succeeds());
}

}  // namespace
}  // namespace sennit::test

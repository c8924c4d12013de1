// The promises on rc and ud between two devices, whose wire and whose processes misbehave.

#include <gmock/gmock.h>

#include <deque>

#include "rdma/guest.hpp"

namespace sennit::test {
namespace {

class RdmaFaults : public InGuest<ProcessTest> {
 protected:
  Node& open_on(int device, Settings more = {}) {
    more.insert({{"SENNIT_RDMA_DEVICE", "rxe" + std::to_string(device)},
                 {"SENNIT_RC_ATOMICS", "on"},
                 {"SENNIT_RC_TIMEOUT", "16ms"},
                 {"SENNIT_LOG", "off"}});
    return open(more);
  }

  /// A peer that has a word of each kind of region, under the keys 1 and 2.
  std::function<void(const Line&)> target() {
    return [this](const Line& line) {
      Node& node = open_on(1);
      std::uint64_t word = 0;
      (void)node.expose(room_of(word), {.key = Key{1}}).value();
      (void)node.allocate(sizeof word, {.key = Key{2}}).value();
      line.meet(node);
      for (;;) node.turn(1s);
    };
  }

  std::pair<Errc, std::uint64_t> fetch_add(Node& node, Peer peer, Key key) {
    Op op;
    std::uint64_t old = untouched;
    const Status posted = node.fetch_atomic(peer, {key}, add_one, room_of(old), {.context = &op});
    const Errc status = posted ? await(op).status : posted.code();
    return {status, old};
  }

  static constexpr std::uint64_t untouched = 999;
};
ON_LINKS(RdmaFaults, links_named({"rc", "ud"}));

TEST_P(RdmaFaults, AllArrivesOnceAndInOrderThoughPacketsAreLostRepeatedAndReordered) {
  const BadWire wire("delay 1ms loss 5% duplicate 5% reorder 5%");
  constexpr std::uint64_t count = 200;
  const auto size_of = [](std::uint64_t i) { return i % 100 == 0 ? 300'000 : i % 10 == 0 ? 20'000 : 7 * i; };
  const auto side = [&](const Line& line, int device) {
    Node& node = open_on(device);
    const Key key = node.allocate(8, {.key = Key{2}}).value().key;
    const Peer peer = line.meet(node);
    std::vector<Buffer> messages;
    for (std::uint64_t i = 0; i < count; ++i)
      ASSERT_OK(node.send(peer, i, messages.emplace_back(pattern(size_of(i), i)), {.quiet = true}));
    for (std::uint64_t i = 0; i < count; ++i) {
      Buffer buffer(size_of(i));
      Op received;
      ASSERT_OK(node.receive(peer, 0, buffer, {.context = &received, .ignore = ~0ULL}));
      ASSERT_OK(await(received).status);
      ASSERT_EQ(await(received).tag, i);
      ASSERT_TRUE(same(buffer, messages[i]));
    }
    for (std::uint64_t i = 0; i < 50; ++i) ASSERT_EQ(fetch_add(node, peer, key), std::pair(Errc::ok, i));
    line.signal();
    until([&] { return line.readable(); });
    EXPECT_EQ(node.probe(peer, 0, ~0ULL).status(), Errc::not_found);
    EXPECT_EQ(node.link_to(peer), GetParam().link);
    EXPECT_TRUE(node.close().ok());
  };
  Child other([&](const Line& line) { side(line, 1); });
  side(other, 0);
  EXPECT_TRUE(other.succeeds());
  shell("tc -s qdisc show dev veth0 | grep -q 'dropped [1-9][0-9]'");
}

TEST_P(RdmaFaults, FetchAddsToAKilledPeerGiveNoValue) {
  for (const Key key : {Key{1}, Key{2}}) {
    Child victim(target());
    Node& node = open_on(0);
    const Peer peer = victim.meet(node);
    for (std::uint64_t i = 0; i < 160; ++i) {
      if (i == 30) victim.kill();
      ASSERT_EQ(fetch_add(node, peer, key),
                i < 30 ? std::pair(Errc::ok, i) : std::pair(Errc::peer_died, untouched));
    }
  }
}

TEST_P(RdmaFaults, AReceiveFromAKilledPeerFailsWithinASecond) {
  Child victim(target());
  Node& node = open_on(0);
  const Peer peer = victim.meet(node);
  ASSERT_OK(fetch_add(node, peer, Key{1}).first);
  Op received;
  ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &received}));
  victim.kill();
  node.turn(1s);
  ASSERT_TRUE(received.done());
  EXPECT_EQ(await(received).status, Errc::peer_died);
}

TEST_P(RdmaFaults, AStoppedPeerIsNoErrorHoweverMuchIsSentToIt) {
  Child sleeper(target());
  Node& node = open_on(0, {{"SENNIT_UNREACHABLE_TIMEOUT", "3s"}});
  const Peer peer = sleeper.meet(node);
  ASSERT_OK(fetch_add(node, peer, Key{1}).first);
  sleeper.stop();
  const std::uint64_t refusals = nic_count("send_rnr_err");
  Counter ended;
  for (int i = 0; i < 1000; ++i)
    ASSERT_OK(node.atomic(peer, {Key{1}}, add_one, {.quiet = true, .counter = &ended}));
  EXPECT_EQ(node.wait(ended, 1, 4s), Errc::timed_out);
  sleeper.resume();
  EXPECT_EQ(fetch_add(node, peer, Key{1}), std::pair(Errc::ok, 1001UL));
  EXPECT_OK(node.wait(ended, 1000, patience));
  EXPECT_EQ(ended.succeeded, 1000U);
  EXPECT_EQ(nic_count("send_rnr_err"), refusals);
}

TEST_P(RdmaFaults, InjectCloseAndExitLosesNothingOnALossyWire) {
  const BadWire wire("loss 5%");
  constexpr std::uint64_t count = 2000;
  Child sender([&](const Line& line) {
    Node& node = open_on(1);
    const Peer peer = line.meet(node);
    for (std::uint64_t i = 0; i < count; ++i)
      ASSERT_OK(insist([&] { return node.inject(peer, i, pattern(100, i)); }));
    EXPECT_TRUE(node.close().ok());
  });
  Node& node = open_on(0);
  const Peer peer = sender.meet(node);
  ASSERT_TRUE(sender.succeeds());
  for (std::uint64_t i = 0; i < count; ++i) {
    Buffer buffer(100);
    Op received;
    ASSERT_OK(node.receive(peer, i, buffer, {.context = &received}));
    ASSERT_OK(await(received).status);
    ASSERT_TRUE(same(buffer, pattern(100, i)));
  }
}

TEST_P(RdmaFaults, TheEndpointWorksAfterABadKey) {
  Child owner(target());
  Node& node = open_on(0);
  const Peer peer = owner.meet(node);
  for (std::uint64_t i = 0; i < 20; ++i) {
    ASSERT_EQ(fetch_add(node, peer, Key{3}), std::pair(Errc::bad_key, untouched));
    ASSERT_EQ(fetch_add(node, peer, Key{2}), std::pair(Errc::ok, i));
  }
}

TEST_P(RdmaFaults, AReadThatStallsIsReplacedByACopy) {
  if (GetParam().link != "rc") GTEST_SKIP() << "only rc reads";
  Node& from = open_on(0);
  Node& to = open_on(1, {{"SENNIT_RC_TIMEOUT", "inf"}});  // So that its NIC never repeats or fails a read.
  const Peer peer = from.add_peer(to.address()).value();
  const MutableBytes message = from.allocate(never_eager).value().memory;
  std::ranges::copy(pattern(never_eager), message.begin());
  for (int round = 0; round < 3; ++round) {
    const MutableBytes buffer = to.allocate(never_eager).value().memory;
    Op sent;
    Op received;
    ASSERT_OK(from.send(peer, 1, message, {.context = &sent}));
    until([&] { return to.probe(any_peer, 1).ok(); });
    run_for(800ms);  // Each stream asks for its last ack within 500 ms, and must not lose it.
    std::optional<BadWire> wire;
    if (round == 2) wire.emplace("loss 100%");
    ASSERT_OK(to.receive(any_peer, 1, buffer, {.context = &received}));
    run_for(100ms);
    wire.reset();
    EXPECT_OK(await(received).status);
    EXPECT_OK(await(sent).status);
    EXPECT_TRUE(same(buffer, message));
  }
}

TEST_P(RdmaFaults, AnOutageLongerThanTheNicsRetriesIsAPause) {
  const Settings told{{"SENNIT_LOG", "info"}};
  testing::internal::CaptureStderr();
  const std::array nodes{&open_on(0, told), &open_on(1, told)};
  const std::array peers{nodes[0]->add_peer(nodes[1]->address()).value(),
                         nodes[1]->add_peer(nodes[0]->address()).value()};
  const auto size_of = [](std::uint64_t i) { return i % 25 == 24 ? 300'000 : i % 5 == 0 ? 6000 : i; };
  const auto trade = [&](const std::string& cut, const std::string& mend) {
    constexpr std::uint64_t count = 50;
    std::deque<Buffer> messages;
    std::deque<Buffer> buffers;
    std::deque<Op> received;
    for (std::uint64_t i = 0; i < 2 * count; ++i) {
      if (i == count / 2) shell(cut);
      const std::size_t side = i % 2;
      ASSERT_OK(nodes[1 - side]->receive(peers[1 - side], 0, buffers.emplace_back(size_of(i)),
                                         {.context = &received.emplace_back(), .ignore = ~0ULL}));
      ASSERT_OK(
          nodes[side]->send(peers[side], i, messages.emplace_back(pattern(size_of(i), i)), {.quiet = true}));
      turn();
    }
    run_for(1500ms);
    shell(mend);
    for (std::uint64_t i = 0; i < 2 * count; ++i) {
      ASSERT_OK(await(received[i]).status);
      ASSERT_EQ(await(received[i]).tag, i);
      ASSERT_TRUE(same(buffers[i], messages[i]));
    }
    run_for(100ms);
  };
  trade("true", "true");
  // One end loses only what it sends, so that packets arrive whose acks do not.
  trade("tc qdisc add dev veth0 root netem loss 100%", "tc qdisc del dev veth0 root");
  trade("ip link set veth1 down", "ip link set veth1 up");
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, testing::HasSubstr("rxe1:1 reports: port error"));
  if (GetParam().link == "rc") {
    EXPECT_THAT(log, testing::HasSubstr("leaving the rc path"));
  }
  EXPECT_EQ(nodes[0]->link_to(peers[0]), GetParam().link);
}

TEST_P(RdmaFaults, PutsAndGetsThatTheNicServesTakeEffectOnceThroughAnOutage) {
  if (GetParam().link != "rc") GTEST_SKIP() << "only rc offloads";
  Node& node = open_on(0);
  Node& owner = open_on(1);
  const Peer peer = node.add_peer(owner.address()).value();
  const Allocated region = owner.allocate(32 << 10).value();
  const Buffer bytes = pattern(8000);
  // The first loses the requests, and the second only their answers.
  for (const char* end : {"veth0", "veth1"}) {
    for (const std::uint64_t before = shim::counts().writes; shim::counts().writes == before; run_for(20ms)) {
      Op put;
      ASSERT_OK(node.put(peer, {region.key}, bytes, {.context = &put}));
      ASSERT_OK(await(put).status);
    }
    std::ranges::fill(region.memory, std::byte{0});
    std::optional<BadWire> wire(std::in_place, "loss 100%", end);
    std::array<Op, 3> ops;
    Buffer back(bytes.size());
    ASSERT_OK(node.put(peer, {region.key, 0}, bytes, {.context = &ops[0]}));
    ASSERT_OK(node.put(peer, {region.key, 8000}, bytes, {.context = &ops[1]}));
    ASSERT_OK(node.get(peer, {region.key, 8000}, back, {.context = &ops[2]}));
    run_for(300ms);
    // The owner takes what has come. A repeat would bring it again.
    const bool came = same(region.memory.first(8000), bytes);
    EXPECT_EQ(came, end == std::string("veth1"));
    if (came) std::ranges::fill(region.memory.first(8000), std::byte{0});
    run_for(1s);
    wire.reset();
    for (const Op& op : ops) EXPECT_OK(await(op).status);
    EXPECT_TRUE(same(back, bytes));
    EXPECT_TRUE(same(region.memory.first(8000), came ? Buffer(8000) : bytes));
  }
}

TEST_P(RdmaFaults, AWireThatStopsCarryingMakesALivePeerUnreachable) {
  Child owner(target());
  Node& node = open_on(0, {{"SENNIT_UNREACHABLE_TIMEOUT", "3s"}});
  const Peer peer = owner.meet(node);
  ASSERT_OK(fetch_add(node, peer, Key{1}).first);
  const BadWire wire("loss 100%");
  EXPECT_EQ(fetch_add(node, peer, Key{1}), std::pair(Errc::peer_unreachable, untouched));
}

}  // namespace
}  // namespace sennit::test

// Connections that break under peers that live.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <random>

#include "network/traffic.hpp"

namespace sennit::test {
namespace {

std::vector<LinkCase> resumable_links() {
  std::vector<LinkCase> links = links_named({"tcp", "ofi_rxd"});
  links.push_back({"tls", "tcp", over_tcp});
  links.back().settings.insert(with_key.begin(), with_key.end());
  return links;
}

class Resume : public testing::TestWithParam<LinkCase>, protected Traffic {
 protected:
  Node& open(const Settings& more = {}) { return add(GetParam().settings, more); }
};
ON_LINKS(Resume, resumable_links());

TEST_P(Resume, ResetsLoseRepeatAndReorderNoMessage) {
  Node& a = open();
  Node& b = open();
  const std::array peers{a.add_peer(b.address()).value(), b.add_peer(a.address()).value()};
  std::mt19937 random(1);
  int resets = 0;
  for (std::size_t round = 0; round < 200; ++round) {
    const std::size_t size = random() % (std::size_t{8} << random() % 20);
    int left = 2;
    ASSERT_NO_FATAL_FAILURE(
        deliver(round % 3 == 0 ? b : a, peers[round % 3 == 0], round % 3 == 0 ? a : b, size, [&] {
          if (random() % 4 == 0 && left-- > 0) resets += reset_connections();
        }));
  }
  EXPECT_GT(resets, 20);
  EXPECT_GT(rail_totals(a).resumes, 10U);
  EXPECT_EQ(b.probe(any_peer, 1).status(), Errc::not_found);
  EXPECT_TRUE(a.close().ok());
}

TEST_P(Resume, AnAtomicTakesEffectOnceAndAGetHasTheRightBytes) {
  Node& a = open();
  Node& b = open();
  const Peer peer = a.add_peer(b.address()).value();
  const std::uint64_t one = 1;
  std::uint64_t word = 0;
  Buffer memory(1 << 20);
  const Key counter = b.expose(room_of(word)).value();
  const Key bulk = b.expose(memory).value();
  const auto across_a_reset = [&](const Op& op, std::uint64_t turns) {
    for (; turns > 0; --turns) turn();
    reset_connections();
    return await(op).status;
  };
  for (std::uint64_t round = 0; round < 30; ++round) {
    std::uint64_t old = 0;
    std::array<Op, 3> ops;
    ASSERT_OK(a.fetch_atomic(peer, {counter}, {AtomicOp::sum, AtomicType::uint64, bytes_of(one)},
                             room_of(old), {.context = ops.data()}));
    ASSERT_OK(across_a_reset(ops[0], round % 3));
    ASSERT_EQ(old, round);
    const Buffer written = pattern(memory.size(), round);
    Buffer read(memory.size());
    ASSERT_OK(a.put(peer, {bulk}, written, {.context = &ops[1]}));
    ASSERT_OK(across_a_reset(ops[1], round % 4));
    ASSERT_OK(a.get(peer, {bulk}, read, {.context = &ops[2]}));
    ASSERT_OK(across_a_reset(ops[2], round % 5));
    ASSERT_TRUE(same(read, written));
  }
  const PeerState counted = a.snapshot().value().peers.at(0);
  EXPECT_EQ(counted.atomic_bytes, 30 * sizeof word);
  EXPECT_EQ(counted.put_bytes, 30 * memory.size());
  EXPECT_EQ(counted.get_bytes, 30 * memory.size());
}

TEST_P(Resume, ACutAtAnyByteOfAHandshakeOrOfAResumeIsUnseen) {
  // Past the longest handshake, which is that of TLS.
  for (std::size_t cut = 0; cut < 1400; cut += GetParam().link != "tcp" ? 501 : sanitized ? 97 : 13) {
    SCOPED_TRACE(cut);
    Node a(GetParam().settings);
    Node b(GetParam().settings);
    const Relay relay({b.address().location()}, [&](const Relay::Passing& it) {
      if (it.connection >= 4 || it.to_backend != (it.connection % 2 == 0) ||
          it.offset + it.bytes.size() < cut)
        return Relay::Then::go_on;
      it.bytes.resize(cut - it.offset);
      return cut % 2 == 0 ? Relay::Then::reset : Relay::Then::close;
    });
    const Peer peer = a.add_peer(relay.in_front_of(b)).value();
    ASSERT_NO_FATAL_FAILURE(deliver(a, peer, b, 3000, [&] { a.turn(), b.turn(); }));
    ASSERT_NO_FATAL_FAILURE(
        deliver(b, b.add_peer(a.address()).value(), a, 3000, [&] { a.turn(), b.turn(); }));
    a.abort();
    b.abort();
  }
}

TEST_P(Resume, AResetWhileThePeerIsStoppedOutlastsTheTimeout) {
  Child child([&](const Line& line) {
    Node& node = open();
    const Peer peer = line.meet(node);
    trade(node, peer, 8);
    line.signal();
    trade(node, peer, 8);
    (void)node.close();
  });
  Node& node = open({{"SENNIT_UNREACHABLE_TIMEOUT", "3s"}});
  const Peer peer = child.meet(node);
  trade(node, peer, 8);
  until([&] { return child.readable(); });
  child.stop();
  ASSERT_GT(reset_connections(), 0);
  run_for(3500ms);
  child.resume();
  trade(node, peer, 8);
  EXPECT_TRUE(child.succeeds([&] { turn(); }));
}

TEST_P(Resume, ADeathDuringOneIsADeath) {
  Child child([&](const Line& line) {
    Node& node = open();
    trade(node, line.meet(node), 8);
    line.signal();
    line.await_signal();
  });
  Node& node = open();
  const Peer peer = child.meet(node);
  trade(node, peer, 8);
  until([&] { return child.readable(); });
  Op watched;
  ASSERT_OK(node.watch(peer, &watched));
  child.stop();
  ASSERT_GT(reset_connections(), 0);
  run_for(20ms);
  EXPECT_FALSE(watched.done());
  child.kill();
  EXPECT_EQ(await(watched).status, Errc::peer_died);
}

class TcpResume : public testing::Test, protected Traffic {};

// Crossed dials can have each end give up one connection for another, which a reset then takes. Until there
// is a new one, nothing would announce a death.
TEST_F(TcpResume, AConnectionThatIsLeftForALostOneIsReplaced) {
  Node& a = add(over_tcp);
  Node& b = add(over_tcp);
  ASSERT_NO_FATAL_FAILURE(deliver(a, a.add_peer(b.address()).value(), b, 8));
  std::array<std::uint8_t, 32> leave{};  // A segment, as in docs/wire.md.
  leave[20] = 2;
  ASSERT_EQ(for_each_connection([&](int fd) { return send(fd, leave.data(), leave.size(), 0) > 0; }), 2);
  const auto deadline = Clock::now() + 5s;  // Half of the time for which a stream is parked.
  until([&] { return rail_totals(a).resumes > 0 || Clock::now() > deadline; });
  EXPECT_GT(rail_totals(a).resumes, 0U);
}

TEST_F(TcpResume, AClientOfReplicasKeepsToTheOneThatAnswered) {
  std::array<Node*, 3> replicas{};
  std::vector<std::string> ports;
  for (Node*& replica : replicas)
    replica = &add_with({.settings = over_tcp, .listen = ports.emplace_back(free_port())});
  std::atomic<bool> cut = false;
  const Relay service(ports, [&](const Relay::Passing&) {
    return cut.exchange(false) ? Relay::Then::reset : Relay::Then::go_on;
  });
  Node& client = add(over_tcp);
  const Peer peer = client.add_peer(service.port()).value();
  ASSERT_NO_FATAL_FAILURE(deliver(client, peer, *replicas[0], 100));
  EXPECT_EQ(service.connections(), 1U);
  for (int round = 0; round < 5; ++round) {
    cut = true;
    ASSERT_NO_FATAL_FAILURE(deliver(client, peer, *replicas[0], 100'000));
  }
  EXPECT_GE(rail_totals(client).resumes, 1U);
  Op watched;
  ASSERT_OK(client.watch(peer, &watched));
  replicas[0]->abort();
  EXPECT_EQ(await(watched).status, Errc::peer_died);
}

TEST_F(TcpResume, ALongSendEndsWithoutItsReceiverAndCanStillBeRepeated) {
  Child child([&](const Line& line) {
    Node& node = add(over_tcp);
    const Peer peer = line.meet(node);
    trade(node, peer, 8);
    line.signal();
    line.await_signal();
    reset_connections();
    Buffer room(100'000);
    Op received;
    ASSERT_OK(node.receive(peer, 2, room, {.context = &received}));
    ASSERT_OK(await(received).status);
    EXPECT_TRUE(same(room, pattern(room.size())));
  });
  Node& node = add(over_tcp);
  const Peer peer = child.meet(node);
  trade(node, peer, 8);
  until([&] { return child.readable(); });
  child.stop();
  Buffer message = pattern(100'000);
  Op sent;
  ASSERT_OK(node.send(peer, 2, message, {.context = &sent}));
  ASSERT_OK(await(sent).status);
  message.assign(message.size(), std::byte{0xee});
  child.signal();
  child.resume();
  EXPECT_TRUE(child.succeeds([&] { turn(); }));
}

TEST_F(TcpResume, ANoticeFreesTheBytesOfEarlierGetsToo) {
  Node& reader = add(over_tcp);
  Node& owner = add(over_tcp);
  std::atomic<bool> losing = false;
  std::atomic<bool> cut = false;
  const Relay relay({owner.address().location()}, [&](const Relay::Passing& it) {
    if (losing && !it.to_backend) it.bytes.clear();
    return cut.exchange(false) ? Relay::Then::reset : Relay::Then::go_on;
  });
  const Peer peer = reader.add_peer(relay.in_front_of(owner)).value();
  deliver(reader, peer, owner, 8);
  Buffer memory = pattern(200'000);
  Buffer copy(memory.size());
  const Key remote = owner.expose(memory).value();
  const Key local = reader.expose(copy).value();
  const Batch rest =
      reader.prepare(local, peer, remote, std::array{Range{100'000, 100'000, 100'000}}).value();
  run_for(20ms);
  losing = true;
  std::array<Op, 2> got;
  ASSERT_OK(reader.get(peer, {remote}, MutableBytes(copy).first(100'000), {.context = got.data()}));
  ASSERT_OK(reader.get(rest, {}, {.context = &got[1], .data = 1}));
  until([&] { return !owner.strays.empty(); });
  memory.assign(memory.size(), std::byte{0xee});
  run_for(20ms);
  cut = true;
  losing = false;
  ASSERT_OK(owner.inject(owner.add_peer(reader.address()).value(), 9, {}));
  for (const Op& op : got) ASSERT_OK(await(op).status);
  EXPECT_TRUE(same(copy, pattern(copy.size())));
}

TEST_F(TcpResume, ARegionMayGoBeforeItsEndpointOnceItHasBeenRead) {
  Node& reader = add(over_tcp);
  Node& owner = add(over_tcp);
  constexpr std::size_t size = 500'000;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Key key = owner.expose({static_cast<std::byte*>(memory), size}).value();
  Buffer copy(size);
  Op got;
  ASSERT_OK(reader.get(reader.add_peer(owner.address()).value(), {key}, copy, {.context = &got}));
  ASSERT_OK(await(got).status);
  mprotect(memory, size, PROT_NONE);  // Like munmap, but nothing else can take the address.
  EXPECT_TRUE(owner.close().ok());
  munmap(memory, size);
}

TEST_F(TcpResume, ClientsWaitForABusyServerWhoseAcceptQueueIsFull) {
  on_own_host([&] {
    shell("echo 2 >/proc/sys/net/core/somaxconn");
    const Node busy(over_tcp);
    std::array<Op, 8> sent;
    for (Op& op : sent) {
      Node& client = add(over_tcp, {{"SENNIT_UNREACHABLE_TIMEOUT", "10s"}});
      ASSERT_OK(client.send(client.add_peer(busy.address()).value(), 1, Bytes(),
                            {.context = &op, .level = Level::arrived}));
    }
    for (const Op& op : sent) EXPECT_OK(await(op).status);
  });
}

TEST_F(TcpResume, AnIdleStreamKeepsNothingForIt) {
  if (sanitized) GTEST_SKIP() << "the heap cannot be measured";
  const Settings quick{{"SENNIT_UNREACHABLE_TIMEOUT", "3s"}};
  Node& a = add(over_tcp, quick);
  Node& b = add(over_tcp, quick);
  const Peer peer = a.add_peer(b.address()).value();
  deliver(a, peer, b, 8);
  const std::size_t before = heap_bytes();
  std::size_t most = 0;
  for (int round = 0; round < 2000; ++round) {
    deliver(a, peer, b, 60'000);
    most = std::max(most, heap_bytes());
  }
  EXPECT_LT(most, before + (4 << 20));
  until([&] { return heap_bytes() < before + (128 << 10); });
}

TEST_F(TcpResume, IdleConnectionsMakeWayWhenDescriptorsRunShort) {
  constexpr std::size_t count = 60;
  Child hub([&](const Line& line) {
    Node& node = add(over_tcp);
    std::vector<Peer> peers;
    for (std::size_t i = 0; i < count; ++i) peers.push_back(line.meet(node));
    const auto limit = static_cast<rlim_t>(entries_of("/proc/self/fd")) + 24;
    const rlimit few{limit, limit};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    for (std::uint64_t round = 0; round < 3; ++round) {
      std::vector<std::uint64_t> words(count);
      std::vector<Op> heard(count);
      for (std::size_t i = 0; i < count; ++i) {
        ASSERT_OK(node.receive(any_peer, i, room_of(words[i]), {.context = &heard[i]}));
        ASSERT_OK(await(heard[i]).status);
        ASSERT_EQ(words[i], round);
      }
      for (const Peer peer : peers) ASSERT_OK(insist([&] { return node.inject(peer, 1, bytes_of(round)); }));
    }
    EXPECT_GT(rail_totals(node).resumes, count);
    EXPECT_TRUE(node.close().ok());
  });
  std::vector<std::pair<Node*, Peer>> spokes;
  for (std::size_t i = 0; i < count; ++i) {
    Node& node = add(over_tcp);
    spokes.emplace_back(&node, hub.meet(node));
  }
  for (std::uint64_t round = 0; round < 3; ++round) {
    for (std::size_t i = 0; i < count; ++i)
      ASSERT_OK(spokes[i].first->inject(spokes[i].second, i, bytes_of(round)));
    for (const auto& [node, peer] : spokes) {
      std::uint64_t word = 9;
      Op heard;
      ASSERT_OK(node->receive(peer, 1, room_of(word), {.context = &heard}));
      ASSERT_OK(await(heard).status);
      ASSERT_EQ(word, round);
    }
  }
  EXPECT_TRUE(hub.succeeds([&] { turn(); }));
}

}  // namespace
}  // namespace sennit::test

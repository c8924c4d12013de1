#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/child.hpp"

namespace sennit::test {
namespace {

class Failure : public ProcessTest {
 protected:
  Node& open_quietly() { return open({{"SENNIT_LOG", "off"}}); }

  /// A peer that says hello with a message of tag 0, does `then`, and makes no more calls.
  std::function<void(const Line&)> idler(std::function<void(Node&, Peer)> then = [](Node&, Peer) {}) {
    return [this, then = std::move(then)](const Line& line) {
      Node& node = open();
      const Peer peer = line.meet(node);
      Op sent;
      ASSERT_OK(node.send(peer, 0, Bytes(), {.context = &sent, .level = Level::arrived}));
      then(node, peer);
      await(sent);
      line.signal();
      line.await_signal();
    };
  }
};
ON_LINKS(Failure, links_between_processes());

TEST_P(Failure, ADeathFailsEveryOperationThatNamesThePeerAndNoOther) {
  allow_many_endpoints();
  Child victim(idler());
  Node& node = open_quietly();
  Node& bystander = open();
  const Peer peer = victim.meet(node);
  victim.await_signal();

  const Buffer message(never_eager);
  std::array<Op, 8> doomed;
  std::uint64_t word = 0;
  Op wildcard;
  ASSERT_OK(node.send(peer, 1, message, {.context = &doomed[0]}));
  ASSERT_OK(node.send(peer, 1, Bytes(), {.context = &doomed[1], .level = Level::delivered}));
  ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &doomed[2]}));
  ASSERT_OK(node.flush(peer, {.context = &doomed[3]}));
  ASSERT_OK(node.watch(peer, &doomed[4]));
  ASSERT_OK(node.get(peer, {}, room_of(word), {.context = &doomed[5]}));
  ASSERT_OK(node.fetch_atomic(peer, {}, {}, room_of(word), {.context = &doomed[6]}));
  ASSERT_OK(node.put(peer, {}, message, {.context = &doomed[7]}));
  ASSERT_OK(node.receive(any_peer, 1, MutableBytes(), {.context = &wildcard}));
  run_for(20ms);
  victim.kill();
  for (const Op& op : doomed) EXPECT_EQ(await(op).status, Errc::peer_died);

  EXPECT_EQ(node.inject(peer, 1, {}), Errc::peer_died);
  EXPECT_EQ(node.probe(peer, 1).status(), Errc::peer_died);
  Op late;
  Op kept;
  ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &late}));
  ASSERT_OK(node.receive(peer, 0, MutableBytes(), {.context = &kept}));
  EXPECT_EQ(await(late).status, Errc::peer_died);
  EXPECT_OK(await(kept).status);
  ASSERT_OK(bystander.inject(bystander.add_peer(node.address()).value(), 1, {}));
  EXPECT_OK(await(wildcard).status);
  EXPECT_EQ(node.close().unconfirmed.at(0).peer, peer);
}

TEST_P(Failure, AFlushOfAllPeersReportsUndeliveredMessagesOnce) {
  Child victim(idler());
  Node& node = open_quietly();
  const Peer peer = victim.meet(node);
  victim.await_signal();
  Op sent;
  Op gone;
  ASSERT_OK(node.send(peer, 1, Bytes(), {.context = &sent, .level = Level::arrived}));
  ASSERT_OK(node.watch(peer, &gone));
  ASSERT_OK(await(sent).status);
  victim.kill();
  await(gone);
  for (const Errc expected : {Errc::peer_died, Errc::ok}) {
    Op flushed;
    ASSERT_OK(node.flush(any_peer, {.context = &flushed, .level = Level::delivered}));
    EXPECT_EQ(await(flushed).status, expected);
  }
}

TEST_P(Failure, AFlushOfAllPeersFailsIfOneDiesWhileItWaits) {
  Child victim(idler());
  Node& node = open_quietly();
  const Peer peer = victim.meet(node);
  victim.await_signal();
  const Buffer message(never_eager);
  Op sent;
  Op flushed;
  ASSERT_OK(node.send(peer, 1, message, {.context = &sent}));
  ASSERT_OK(node.flush(any_peer, {.context = &flushed, .level = Level::delivered}));
  run_for(20ms);
  victim.kill();
  EXPECT_EQ(await(sent).status, Errc::peer_died);
  EXPECT_EQ(await(flushed).status, Errc::peer_died);
}

TEST_P(Failure, AMessageWhoseSenderDiedWithItsPayloadIsNoSuccess) {
  const Buffer message = pattern(never_eager);
  Child victim(idler([&](Node& node, Peer peer) {
    for (int i = 0; i < 2; ++i) ASSERT_OK(node.send(peer, 1, message));
  }));
  Node& node = open_quietly();
  victim.meet(node);
  victim.await_signal();
  until([&] { return node.probe(any_peer, 1).ok(); });
  const Claim first = node.claim(any_peer, 1).value();
  until([&] { return node.probe(any_peer, 1).ok(); });
  victim.kill();

  Buffer buffer(message.size());
  std::array<Op, 2> received;
  ASSERT_OK(node.receive(first, buffer, {.context = &received[0]}));
  EXPECT_EQ(await(received[0]).status, Errc::peer_died);
  ASSERT_OK(node.receive(any_peer, 1, buffer, {.context = &received[1]}));
  EXPECT_EQ(await(received[1]).status, Errc::peer_died);
}

TEST_P(Failure, APeerThatDiedBeforeAnyContactFailsSendsAndReceives) {
  allow_many_endpoints();
  for (const bool sending : {true, false}) {
    Child victim([&](const Line& line) {
      line.meet(open());
      line.await_signal();
    });
    Node& node = open_quietly();
    const Peer peer = victim.meet(node);
    victim.kill();
    Op op;
    ASSERT_OK(sending ? node.send(peer, 1, Bytes(), {.context = &op})
                      : node.receive(peer, 1, MutableBytes(), {.context = &op}));
    EXPECT_EQ(await(op).status, Errc::peer_died);
  }
}

TEST_P(Failure, AGoodbyeRefusesSendsAndCanLeaveReceivesToBeCancelled) {
  allow_many_endpoints();
  Node& node = add_with({.settings = GetParam().settings, .keep_receives = true});
  Node& leaver = open();
  const Peer peer = node.add_peer(leaver.address()).value();
  Op gone;
  Op received;
  ASSERT_OK(node.watch(peer, &gone));
  ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &received}));
  run_for(20ms);
  EXPECT_TRUE(leaver.close().ok());
  EXPECT_EQ(await(gone).status, Errc::peer_closed);
  EXPECT_EQ(node.inject(peer, 1, {}), Errc::peer_closed);
  EXPECT_FALSE(received.done());
  EXPECT_OK(node.cancel(&received));
  EXPECT_EQ(await(received).status, Errc::cancelled);
}

TEST_P(Failure, AStoppedPeerIsNoError) {
  const Buffer message = pattern(32 << 20);
  Child sleeper([&](const Line& line) {
    Node& node = open();
    Buffer buffer(message.size());
    Op received;
    ASSERT_OK(node.receive(line.meet(node), 1, buffer, {.context = &received}));
    // The answer to the offer is on its way once the message after it is here.
    until([&] { return node.probe(any_peer, 2).ok(); });
    run_for(5ms);
    line.signal();
    line.await_signal();
    EXPECT_OK(await(received).status);
    EXPECT_TRUE(same(buffer, message));
  });
  Node& node = open({{"SENNIT_UNREACHABLE_TIMEOUT", "3s"}});
  const Peer peer = sleeper.meet(node);
  Op sent;
  ASSERT_OK(node.send(peer, 1, std::array{Bytes(message).first(1), Bytes(message).subspan(1)},
                      {.context = &sent, .level = Level::delivered}));
  ASSERT_OK(node.inject(peer, 2, {}));
  sleeper.await_signal();
  sleeper.stop();
  for (const auto end = Clock::now() + 3500ms; Clock::now() < end;) node.turn(100ms);
  EXPECT_FALSE(sent.done());
  sleeper.resume();
  sleeper.signal();
  EXPECT_OK(await(sent).status);
  EXPECT_TRUE(sleeper.succeeds());
}

TEST_P(Failure, ALingeringChildDoesNotHideItsParentsDeath) {
  Child victim([&](const Line& line) {
    Node& node = open();
    ASSERT_OK(node.inject(line.meet(node), 0, {}));
    // It lives until the test's end of the line closes.
    if (fork() == 0) alarm(60);
    line.signal();
    try {
      line.await_signal();
    } catch (const std::runtime_error&) {
      _exit(0);
    }
  });
  Node& node = open_quietly();
  const Peer peer = victim.meet(node);
  victim.await_signal();
  victim.await_signal();
  Op received;
  ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &received}));
  run_for(20ms);
  victim.kill();
  EXPECT_EQ(await(received).status, Errc::peer_died);
}

class SharedMemory : public Failure {};
ON_LINKS(SharedMemory, links_named({"shm"}));

TEST_P(SharedMemory, ALargeMessageIsPulledFromASenderThatMakesNoCalls) {
  // The receiver is the parent, which Yama lets read its child.
  const Buffer message = pattern(4 << 20);
  Child sender(idler([&](Node& node, Peer peer) { ASSERT_OK(node.send(peer, 1, message)); }));
  Node& node = open();
  const Peer peer = sender.meet(node);
  sender.await_signal();
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(node.receive(peer, 1, buffer, {.context = &received}));
  EXPECT_OK(await(received).status);
  EXPECT_TRUE(same(buffer, message));
}

TEST_P(SharedMemory, APullWaitsForThePollUnlessItsReceiveHasADeadline) {
  Node& sender = open();
  Node& node = open();
  const Buffer message = pattern(1 << 20);
  const Peer peer = sender.add_peer(node.address()).value();
  std::array<Op, 4> sent;
  std::array<Op, 4> received;
  std::vector buffers(4, Buffer(message.size()));
  for (const std::size_t tag : {0, 1, 2, 3})
    ASSERT_OK(sender.send(peer, tag, message, {.context = &sent[tag]}));
  until([&] { return node.probe(any_peer, 3).ok(); });
  for (const std::size_t tag : {0, 1, 2})
    ASSERT_OK(node.receive(any_peer, tag, buffers[tag], {.context = &received[tag]}));
  EXPECT_TRUE(same(buffers[0], Buffer(message.size())));
  ASSERT_OK(node.receive(any_peer, 3, buffers[3], {.context = &received[3], .timeout = 1ns}));
  EXPECT_TRUE(same(buffers[3], message));
  ASSERT_OK(node.cancel(&received[1], {.even_if_matched = true}));
  EXPECT_EQ(await(received[1]).status, Errc::cancelled);
  for (const std::size_t tag : {0, 2, 3}) {
    EXPECT_OK(await(received[tag]).status);
    EXPECT_OK(await(sent[tag]).status);
    EXPECT_TRUE(same(buffers[tag], message));
  }
  EXPECT_EQ(await(sent[1]).status, Errc::abandoned);
  EXPECT_TRUE(same(buffers[1], Buffer(message.size())));
}

TEST_P(SharedMemory, ReadersThatStopHoldUpNoOthersLargeMessages) {
  Node& node = open({{"SENNIT_CLOSE_TIMEOUT", "0"}, {"SENNIT_LOG", "off"}});
  const Buffer message = pattern(4 << 20);
  const std::array pieces{Bytes(message).first(1), Bytes(message).subspan(1)};
  Buffer buffer(message.size());
  std::list<Node> stopped;
  for (int i = 0; i < 3; ++i) {
    Node& reader = stopped.emplace_back(GetParam().settings);
    ASSERT_OK(node.send(node.add_peer(reader.address()).value(), 1, pieces, {.quiet = true}));
    until([&] { return reader.probe(any_peer, 1).ok(); });
    ASSERT_OK(reader.receive(any_peer, 1, buffer));
    run_for(20ms);
  }
  Node& reader = open();
  Op received;
  ASSERT_OK(reader.receive(any_peer, 1, buffer, {.context = &received}));
  ASSERT_OK(node.send(node.add_peer(reader.address()).value(), 1, pieces, {.quiet = true}));
  EXPECT_OK(await(received).status);
  EXPECT_TRUE(same(buffer, message));
  (void)node.close();
}

TEST_P(SharedMemory, ManyPeersAreHeardAfterTheirRingsWereParked) {
  Node& hub = open();
  std::vector<std::pair<Node*, Peer>> spokes;
  for (int i = 0; i < 20; ++i) {
    Node& spoke = open();
    spokes.emplace_back(&spoke, spoke.add_peer(hub.address()).value());
  }
  for (const std::size_t size : {8, 12'000, 100'000}) {
    const Buffer message = pattern(size);
    for (const auto& [spoke, peer] : spokes) {
      Buffer buffer(size);
      Op sent;
      Op received;
      ASSERT_OK(hub.receive(any_peer, 1, buffer, {.context = &received}));
      ASSERT_OK(spoke->send(peer, 1, message, {.context = &sent}));
      ASSERT_OK(hub.send(await(received).peer, 2, message, {.quiet = true}));
      EXPECT_TRUE(same(buffer, message));
      received.completions.clear();
      ASSERT_OK(spoke->receive(peer, 2, buffer, {.context = &received}));
      EXPECT_EQ(await(received).size, size);
      await(sent);
    }
    run_for(450ms);
  }
}

}  // namespace
}  // namespace sennit::test

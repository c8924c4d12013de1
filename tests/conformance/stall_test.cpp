// Programs in which each side waits for the other, and what is said about those that cannot finish.

#include <mutex>

#include "support/node.hpp"

namespace sennit::test {
namespace {

class Stalled : public PairTest {
 protected:
  /// Sends as MPI_Send does.
  void send_and_wait(Node& from, Peer to, Tag tag, Bytes message) {
    Op sent;
    if (message.size() <= max_inject_size)
      return insist([&] { return from.inject(to, tag, message); }).check();
    insist([&] { return from.send(to, tag, message, {.context = &sent}); }).check();
    Status(await(sent).status).check();
  }

  void expect_messages(Node& node, Peer from, Bytes message, std::size_t count) {
    for (Buffer buffer(message.size()); count > 0; --count) {
      Op received;
      ASSERT_OK(node.receive(from, 1, buffer, {.context = &received}));
      ASSERT_OK(await(received).status);
      ASSERT_TRUE(same(buffer, message));
    }
  }
};
ON_LINKS(Stalled, all_links());

TEST_P(Stalled, BothSidesMaySendMegabytesBeforeEitherReceives) {
  for (const std::size_t size : {256, 6000, 64 << 10}) {
    const Buffer message = pattern(size);
    const std::size_t count = (4 << 20) / size;
    std::array<std::size_t, 2> posted{};
    std::array<Counter, 2> ended;
    until([&] {
      for (const auto& [side, node, peer] : {std::tuple(0, &a, to_b), std::tuple(1, &b, to_a)}) {
        while (posted[side] < count && ended[side].succeeded == posted[side] &&
               node->send(peer, 1, message,
                          {.quiet = true, .copy = size <= max_inject_size, .counter = &ended[side]}))
          ++posted[side];
        if (ended[side].succeeded == count) (void)node->probe(peer, 2);  // It goes on to wait for a message.
      }
      return ended[0].succeeded == count && ended[1].succeeded == count;
    });
    expect_messages(a, to_b, message, count);
    expect_messages(b, to_a, message, count);
  }
}

TEST_P(Stalled, ASenderGetsOnWhileItsReceiverWaitsForAThird) {
  Node& third = add(GetParam().settings);
  Op relayed;
  ASSERT_OK(b.receive(b.add_peer(third.address()).value(), 2, MutableBytes(), {.context = &relayed}));
  const Buffer message = pattern(1000);
  for (int i = 0; i < 5000; ++i) send_and_wait(a, to_b, 1, message);
  send_and_wait(third, third.add_peer(b.address()).value(), 2, {});
  EXPECT_OK(await(relayed).status);
  expect_messages(b, to_a, message, 5000);
}

TEST_P(Stalled, ASignalGetsPastUnwantedMessages) {
  std::uint64_t word = 0;
  const Key key = b.expose(room_of(word)).value();
  for (int i = 0; i < 20'000; ++i) send_and_wait(a, to_b, 1, {});
  ASSERT_OK(a.put(to_b, {key, 0}, Bytes(), {.signal = Signal{{key, 0}, 1}, .quiet = true}));
  until([&] { return word == 1; });
  settle();
}

TEST_P(Stalled, TheLastOf100000LongSendsCanBeReceivedFirst) {
  const Buffer message = pattern(100'000);  // Ten times the limit on unexpected messages, in all.
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(b.receive(to_a, 2, buffer, {.context = &received}));
  for (int left = 100'000; left-- > 0;)
    ASSERT_OK(insist([&] { return a.send(to_b, left == 0 ? 2 : 1, message, {.quiet = true}); }));
  EXPECT_OK(await(received).status);
  EXPECT_TRUE(same(buffer, message));
  (void)b.close(0s);
}

class Outstanding : public testing::Test, protected Nodes {};

TEST_F(Outstanding, SendsToAPeerThatWantsNothingAreSlowedAndNotStopped) {
  Node& node = add({{"SENNIT_LOG", "off"}, {"SENNIT_CLOSE_TIMEOUT", "0"}});
  const Peer peer = node.add_peer(add().address()).value();
  const Buffer message(never_eager);
  for (std::size_t i = 0; i < max_outstanding_sends + 100; ++i)
    ASSERT_OK(insist([&] { return node.send(peer, 1, message); }));
  node.abort();
}

TEST_F(Outstanding, ReceivesAreLimitedOnlyByMemory) {
  Node& node = add();
  for (std::size_t i = 0; i <= max_posted_receives; ++i) ASSERT_OK(node.receive(any_peer, i, MutableBytes()));
}

TEST_F(Outstanding, PutsToAPeerThatKeepsUpStayWithinTheLimit) {
  Node& node = add();
  Node& target = add();
  Buffer memory(64 << 10);
  const Buffer bytes(memory.size());
  const Key key = target.expose(memory).value();
  const Peer peer = node.add_peer(target.address()).value();
  ASSERT_OK(target.receive(any_peer, 1, MutableBytes()));
  Counter ended;
  std::uint64_t posted = 0;
  until([&] {
    while (node.put(peer, {key, 0}, bytes, {.quiet = true, .counter = &ended})) ++posted;
    return ended.succeeded > 20'000 || posted - ended.succeeded > 2 * max_outstanding_sends;
  });
  EXPECT_LE(posted - ended.succeeded, 2 * max_outstanding_sends);
  node.abort();
  target.abort();
}

TEST_F(Outstanding, ReceivesCanBeCancelledOneByOne) {
  Node& node = add();
  std::vector<Op> ops(200'000);
  for (Op& op : ops) ASSERT_OK(node.receive(any_peer, 1, MutableBytes(), {.context = &op}));
  ASSERT_OK(node.receive(any_peer, 2, MutableBytes(), {.context = &ops[5]}));
  for (Op& op : ops) ASSERT_OK(node.cancel(&op));
  await(ops.back());
  EXPECT_EQ(ops[5].completions.size(), 2U);
  EXPECT_EQ(node.snapshot()->receives.total, 0U);
}

class Reports : public testing::Test, protected Nodes {
 protected:
  Node& open(const Settings& settings, std::string listen = {}) {
    return add_with({.settings = settings,
                     .listen = std::move(listen),
                     .log = [lines = lines_](LogLevel, std::string_view line) {
                       const std::lock_guard lock(lines->mutex);
                       lines->text += std::string(line) + '\n';
                     }});
  }

  [[nodiscard]] std::string said() const {
    const std::lock_guard lock(lines_->mutex);
    return lines_->text;
  }

 private:
  struct Lines {
    std::mutex mutex;
    std::string text;
  };
  std::shared_ptr<Lines> lines_ = std::make_shared<Lines>();
};

TEST_F(Reports, AJobThatMakesNoProgressSaysOnceWhatItWaitsFor) {
  Node& node = open({{"SENNIT_STALL_WARNING", "100ms"}});
  Node& other = add();
  ASSERT_OK(node.receive(node.add_peer(other.address()).value(), 0x2a, MutableBytes()));
  for (const auto deadline = Clock::now() + patience; said().empty() && Clock::now() < deadline;)
    node.turn(1s);
  run_for(400ms);
  const std::string text = said();
  EXPECT_EQ(std::ranges::count(text, '\n'), 1) << text;
  for (const std::string& part : {"receive from peer 0 (" + other.address().location(),
                                  std::string("tag 0x2a"), std::string("sennit inspect")})
    EXPECT_NE(text.find(part), std::string::npos) << text;
}

TEST_F(Reports, AProbeThatFindsNothingCountsAsWaiting) {
  Node& node = open({{"SENNIT_STALL_WARNING", "100ms"}});
  until([&] { return node.probe(any_peer, 1).ok() || !said().empty(); });
  EXPECT_NE(said().find("a probe waits"), std::string::npos) << said();
}

TEST_F(Reports, AnInjectThatStaysBusyCountsAsWaiting) {
  Node& node = open({{"SENNIT_STALL_WARNING", "100ms"}});
  const Peer peer = node.add_peer(add().address()).value();
  const Buffer message(max_inject_size);
  until([&] { return !node.inject(peer, 1, message) && !said().empty(); });
  EXPECT_NE(said().find("sends to peer 0"), std::string::npos) << said();
}

TEST_F(Reports, AnIdleServerSaysNothing) {
  Node& server = open({{"SENNIT_STALL_WARNING", "50ms"}}, "127.0.0.1:0");
  ASSERT_OK(server.receive(any_peer, 1, MutableBytes()));
  ASSERT_OK(server.set_handler(HandlerId{1}, [](ActiveMessage&) {}));
  run_for(300ms);
  EXPECT_EQ(said(), "");
}

TEST_F(Reports, AtTheLimitItSaysWhoWaitsForWhom) {
  Node& node = open({{"SENNIT_UNEXPECTED_LIMIT", "2MiB"}, {"SENNIT_FLOOD_TIMEOUT", "50ms"}});
  Node& flooder = add();
  Node& third = add();
  const Peer peer = flooder.add_peer(node.address()).value();
  ASSERT_OK(node.receive(node.add_peer(third.address()).value(), 1, MutableBytes()));
  const Buffer message(max_inject_size);
  until([&] { return !flooder.inject(peer, 1, message) && !said().empty(); });
  for (const Node* each : {&flooder, &third})
    EXPECT_NE(said().find(each->address().location()), std::string::npos) << said();
  flooder.abort();
}

}  // namespace
}  // namespace sennit::test

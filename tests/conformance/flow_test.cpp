#include "support/node.hpp"

namespace sennit::test {
namespace {

class Flow : public PairTest {
 protected:
  using PairTest::PairTest;

  /// Message `index` has its index as its data.
  Status push(bool injecting, Tag tag, Bytes message, std::uint64_t index) {
    return injecting ? a.inject(to_b, tag, message, {.data = index})
                     : a.send(to_b, tag, message, {.data = index, .quiet = true});
  }

  /// Pushes until the sender has been busy for a while. Returns how many were accepted.
  std::uint64_t push_until_stuck(bool injecting, const std::function<Bytes(std::uint64_t)>& message,
                                 std::uint64_t most) {
    std::uint64_t sent = 0;
    for (auto last = Clock::now(); sent < most && Clock::now() - last < 300ms; turn()) {
      for (; sent < most && push(injecting, 1, message(sent), sent) == Errc::ok; ++sent) last = Clock::now();
    }
    return sent;
  }

  void a_wanted_message_arrives_behind(std::uint64_t count, std::size_t size, bool injecting) {
    const Buffer unwanted = pattern(size);
    const Buffer wanted = pattern(100'000, 1);
    Buffer buffer(wanted.size());
    Op received;
    ASSERT_OK(b.receive(to_a, 2, buffer, {.context = &received}));
    for (std::uint64_t i = 0; i < count; ++i)
      ASSERT_OK(insist([&] { return push(injecting, 1, unwanted, i); }));
    ASSERT_OK(insist([&] { return a.send(to_b, 2, wanted, {.quiet = true}); }));
    ASSERT_OK(await(received).status);
    EXPECT_TRUE(same(buffer, wanted));
    drain(
        count, [&](std::uint64_t) { return Bytes(unwanted); }, [] {});
  }

  /// Receives `count` messages, a window at a time, and checks their order and bytes.
  void drain(std::uint64_t count, const std::function<Bytes(std::uint64_t)>& message,
             const std::function<void()>& meanwhile) {
    constexpr std::uint64_t window = 256;
    std::vector<Buffer> buffers(window, Buffer(message(0).size()));
    for (std::uint64_t first = 0; first < count; first += window) {
      std::vector<Op> received(std::min(window, count - first));
      for (std::size_t i = 0; i < received.size(); ++i)
        ASSERT_OK(b.receive(to_a, 1, buffers[i], {.context = &received[i]}));
      for (std::size_t i = 0; i < received.size(); ++i) {
        until([&] {
          if (!received[i].done()) meanwhile();
          return received[i].done();
        });
        ASSERT_OK(received[i].completions[0].status);
        ASSERT_EQ(received[i].completions[0].data, first + i);
        ASSERT_TRUE(same(buffers[i], message(first + i)));
      }
    }
  }

  void a_gibibyte_stays_bounded(bool injecting) {
    if (&a == &b) GTEST_SKIP() << "an endpoint that waits for its own sends extends credit, to itself too";
    constexpr std::size_t size = 4096;
    constexpr std::uint64_t count = (1 << 30) / size;
    const Buffer source = pattern(size + 4093);
    const auto message = [&](std::uint64_t index) { return Bytes(source).subspan(index % 4093, size); };
    const std::size_t before = resident_bytes();
    // Both sides are in this process, so the bound holds for the two together.
    const std::size_t bound = GetParam().link == "ofi" ? 192 << 20 : 64 << 20;  // A provider has pools too.
    const auto check_memory = [&] { EXPECT_LT(resident_bytes(), before + bound); };

    std::uint64_t sent = push_until_stuck(injecting, message, count);
    EXPECT_LT(sent, count);
    check_memory();
    drain(count, message, [&] {
      while (sent < count && push(injecting, 1, message(sent), sent) == Errc::ok) {
        if (++sent % 8192 == 0) check_memory();
      }
    });
  }
};
ON_LINKS(Flow, all_links());

TEST_P(Flow, TheFirst64SendsToANewPeerAreNeverBusy) {
  for (const bool injecting : {true, false}) {
    for (const std::size_t size :
         {std::size_t{0}, max_inject_size, std::size_t{16} << 10, std::size_t{1} << 20}) {
      if (injecting && size > max_inject_size) continue;
      Node& from = add(GetParam().settings);
      Node& to = GetParam().link == "self" ? from : add(GetParam().settings);
      const Peer peer = from.add_peer(to.address()).value();
      const Buffer message = pattern(size);
      for (int i = 0; i < 64; ++i) {
        ASSERT_OK(injecting ? from.inject(peer, 1, message) : from.send(peer, 1, message, {.quiet = true}))
            << size << " #" << i;
      }
      Buffer buffer(size);
      Counter received;
      for (int i = 0; i < 64; ++i)
        ASSERT_OK(to.receive(any_peer, 1, buffer, {.quiet = true, .counter = &received}));
      until([&] { return received.succeeded == 64; });
      EXPECT_TRUE(same(buffer, message));
    }
  }
}

TEST_P(Flow, AWantedMessageArrivesBehind100000UnwantedInjects) {
  a_wanted_message_arrives_behind(100'000, 8, true);
}

TEST_P(Flow, AWantedMessageArrivesBehind100000UnwantedSends) {
  a_wanted_message_arrives_behind(100'000, 1000, false);
}

TEST_P(Flow, AProbeFindsAMessageBehind100000Unwanted) {
  std::uint64_t sent = 0;
  until([&] {
    while (sent <= 100'000 && push(true, sent < 100'000 ? 1 : 2, {}, sent) == Errc::ok) ++sent;
    return b.probe(any_peer, 2).ok();
  });
  EXPECT_EQ(b.probe(to_a, 2)->data, 100'000U);
}

TEST_P(Flow, AMultiReceiveBufferGetsAMessageBehindUnwantedOnes) {
  Buffer buffer(64);
  Op many;
  ASSERT_OK(b.receive_many(any_peer, untagged, buffer, 8, {.context = &many}));
  for (std::uint64_t i = 0; i < 50'000; ++i) ASSERT_OK(insist([&] { return push(true, 1, {}, i); }));
  ASSERT_OK(insist([&] { return push(true, untagged, {}, 7); }));
  EXPECT_EQ(await(many).data, 7U);
}

TEST_P(Flow, AGibibyteOfInjectsAtAPeerThatPostsNothingStaysBoundedAndArrives) {
  a_gibibyte_stays_bounded(true);
}

TEST_P(Flow, AGibibyteOfSendsAtAPeerThatPostsNothingStaysBoundedAndArrives) {
  a_gibibyte_stays_bounded(false);
}

TEST_P(Flow, OnePeerThatPostsNothingDoesNotStopSendsToAnother) {
  const Buffer message = pattern(100'000);
  push_until_stuck(
      false, [&](std::uint64_t) { return Bytes(message); }, 2 * max_outstanding_sends);
  Node& c = add(GetParam().settings);
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(c.receive(any_peer, 1, buffer, {.context = &received}));
  ASSERT_OK(a.send(a.add_peer(c.address()).value(), 1, message, {.quiet = true}));
  EXPECT_OK(await(received).status);
}

TEST_P(Flow, UncollectedCompletionsSlowTheSenderAndNoneIsLost) {
  std::uint64_t accepted = 0;
  Counter received;
  std::vector<Completion> scratch(1000);
  for (std::uint64_t i = 0; i < max_outstanding_sends; ++i)
    ASSERT_OK(b.receive(to_a, 1, MutableBytes(), {.quiet = true, .counter = &received}));
  while (a.send(to_b, 1, Bytes()) == Errc::ok) {
    ASSERT_LE(++accepted, 2 * max_outstanding_sends);
    (void)a.poll({});
    (void)b.poll({});
  }
  std::uint64_t completed = 0;
  for (const auto end = Clock::now() + patience; completed < accepted && Clock::now() < end;
       (void)b.poll({})) {
    completed += a.poll(scratch).size();
  }
  EXPECT_EQ(completed, accepted);
  EXPECT_GE(accepted, max_outstanding_sends);
  until([&] { return received.succeeded == max_outstanding_sends; });
}

class Flood : public Flow {
 protected:
  Flood()
      : Flow(
            {{"SENNIT_UNEXPECTED_LIMIT", "4 MiB"}, {"SENNIT_FLOOD_TIMEOUT", "50ms"}, {"SENNIT_LOG", "off"}}) {
  }
};
ON_LINKS(Flood, all_links());

TEST_P(Flood, AtTheHardLimitAWaitingReceiveFailsByNameAndNothingIsLost) {
  const Buffer message = pattern(4096);
  Op blocked;
  ASSERT_OK(b.receive(to_a, 2, MutableBytes(), {.context = &blocked}));
  std::uint64_t sent = 0;
  until([&] {
    while (push(true, 1, message, sent) == Errc::ok) ++sent;
    return blocked.done();
  });
  EXPECT_EQ(await(blocked).status, Errc::flooded);
  EXPECT_LT(sent * message.size(), 6U << 20);
  until([&] { return b.probe(to_a, 2).status() == Errc::flooded; });
  drain(
      sent, [&](std::uint64_t) { return Bytes(message); }, [] {});
}

}  // namespace
}  // namespace sennit::test

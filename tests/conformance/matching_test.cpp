#include "support/node.hpp"

namespace sennit::test {
namespace {

class Matching : public PairTest {
 protected:
  void inject(Tag tag, std::uint64_t value) {
    ASSERT_OK(insist([&] { return a.inject(to_b, tag, bytes_of(value)); }));
  }
  std::uint64_t take(Peer from, Tag tag, std::uint64_t ignore = 0) {
    std::uint64_t value = 0;
    Op received;
    EXPECT_OK(b.receive(from, tag, room_of(value), {.context = &received, .ignore = ignore}));
    EXPECT_OK(await(received).status);
    return value;
  }
};
ON_LINKS(Matching, all_links());

TEST_P(Matching, IgnoresTheMaskedBitsAndNoOthers) {
  inject(0x1f0, 1);
  inject(0x2a5, 2);
  inject(0x2b0, 3);
  EXPECT_EQ(take(to_a, 0x2bf, 0x00f), 3U);
  EXPECT_EQ(take(any_peer, 0x200, 0x0ff), 2U);
  EXPECT_EQ(take(any_peer, 0, ~0ULL), 1U);
}

TEST_P(Matching, KeepsTaggedAndUntaggedApart) {
  inject(untagged, 1);
  inject(0, 2);
  inject(untagged, 3);
  EXPECT_EQ(take(any_peer, 0, ~0ULL), 2U);
  EXPECT_EQ(take(any_peer, untagged), 1U);
  EXPECT_EQ(take(to_a, untagged), 3U);
}

TEST_P(Matching, GivesADirectedReceiveOnlyItsPeersMessages) {
  Node& c = add(GetParam().settings);
  ASSERT_OK(c.inject(c.add_peer(b.address()).value(), 1, bytes_of(std::uint64_t{30})));
  until([&] { return b.probe(any_peer, 1).ok(); });
  inject(1, 10);
  EXPECT_EQ(take(to_a, 1), 10U);
  EXPECT_EQ(take(b.add_peer(c.address()).value(), 1), 30U);
}

TEST_P(Matching, FindsTenThousandReceivesInReverse) {
  constexpr std::uint64_t count = 10'000;
  std::vector<std::uint64_t> values(count);
  Counter received;
  for (std::uint64_t i = 0; i < count; ++i) {
    ASSERT_OK(b.receive(i % 2 == 0 ? to_a : any_peer, i, room_of(values[i]),
                        {.ignore = 1ULL << 40, .quiet = true, .counter = &received}));
  }
  for (std::uint64_t i = count; i-- > 0;) inject(i | 1ULL << 40, i + 1);
  until([&] { return received.succeeded == count; });
  for (std::uint64_t i = 0; i < count; ++i) ASSERT_EQ(values[i], i + 1);
}

TEST_P(Matching, ProbeDescribesAMessageAndLeavesIt) {
  EXPECT_EQ(b.probe(any_peer, 6).status(), Errc::not_found);
  const Buffer message = pattern(never_eager);
  Op sent;
  ASSERT_OK(a.send(to_b, 6, message, {.context = &sent, .data = 77}));
  until([&] { return b.probe(to_a, 6).ok(); });
  const Envelope envelope = b.probe(any_peer, 7, 1).value();
  EXPECT_EQ(envelope.peer, to_a);
  EXPECT_EQ(envelope.tag, 6U);
  EXPECT_EQ(envelope.size, message.size());
  EXPECT_EQ(envelope.data, 77U);
  EXPECT_FALSE(sent.done());
}

TEST_P(Matching, AClaimedMessageGoesOnlyToItsClaim) {
  for (const std::size_t size : {20, 500'000}) {
    const Buffer message = pattern(size);
    Op sent;
    ASSERT_OK(a.send(to_b, 6, message, {.context = &sent}));
    inject(6, 42);
    settle();
    const Claim claim = b.claim(any_peer, 6).value();
    EXPECT_EQ(take(any_peer, 6), 42U);

    Buffer buffer(claim.envelope.size);
    Op received;
    ASSERT_OK(b.receive(claim, buffer, {.context = &received}));
    EXPECT_EQ(b.receive(claim, buffer), Errc::invalid_argument);
    EXPECT_OK(await(received).status);
    EXPECT_TRUE(same(buffer, message));
    await(sent);
  }
}

TEST_P(Matching, ADiscardedMessageIsASuccessForItsSender) {
  const Buffer message(never_eager);
  Op sent;
  ASSERT_OK(a.send(to_b, 6, message, {.context = &sent, .level = Level::delivered}));
  settle();
  ASSERT_OK(b.discard(b.claim(to_a, 6).value()));
  EXPECT_OK(await(sent).status);
  EXPECT_EQ(b.probe(to_a, 6).status(), Errc::not_found);
}

TEST_P(Matching, ACancelledReceiveEndsOnceAndTakesNothing) {
  std::uint64_t untouched = 0;
  Op cancelled;
  ASSERT_OK(b.receive(to_a, 3, room_of(untouched), {.context = &cancelled}));
  EXPECT_OK(b.cancel(&cancelled));
  EXPECT_EQ(b.cancel(&cancelled), Errc::not_found);
  inject(3, 5);
  EXPECT_EQ(take(to_a, 3), 5U);
  EXPECT_EQ(await(cancelled).status, Errc::cancelled);
  EXPECT_EQ(untouched, 0U);
}

TEST_P(Matching, AMultiReceiveBufferTakesMessagesUntilTooLittleIsLeft) {
  for (const bool expected : {true, false}) {
    Buffer first(50);
    Buffer second(24);
    Op into_first;
    Op into_second;
    for (std::uint64_t i = 0; i < 7; ++i) inject(untagged, i);
    if (!expected) settle();
    ASSERT_OK(b.receive_many(any_peer, untagged, first, 16, {.context = &into_first}));
    ASSERT_OK(b.receive_many(any_peer, untagged, second, 16, {.context = &into_second}));
    until([&] { return into_first.completions.size() + into_second.completions.size() == 7; });
    ASSERT_EQ(into_first.completions.size(), 5U);
    for (std::uint64_t i = 0; i < 7; ++i) {
      const Completion& done = i < 5 ? into_first.completions[i] : into_second.completions[i - 5];
      EXPECT_EQ(done.buffer, i < 5 ? &first[8 * i] : &second[8 * (i - 5)]);
      EXPECT_TRUE(same({done.buffer, done.size}, bytes_of(i)));
      EXPECT_EQ(done.released, i == 4 || i == 6);
    }
  }
}

TEST_P(Matching, AMultiReceiveBufferIsReleasedOnlyAfterItsSlowestMessage) {
  const Buffer large = pattern(never_eager);
  Buffer buffer(large.size() + 8);
  Op many;
  ASSERT_OK(b.receive_many(to_a, untagged, buffer, 8, {.context = &many}));
  // In two pieces, which cannot be pulled and so are overtaken by the inject.
  ASSERT_OK(
      a.send(to_b, untagged, std::array{Bytes(large).first(5), Bytes(large).subspan(5)}, {.quiet = true}));
  inject(untagged, 1);
  until([&] { return many.completions.size() == 2; });
  EXPECT_FALSE(many.completions[0].released);
  EXPECT_TRUE(many.completions[1].released);
  EXPECT_TRUE(same({many.completions[1].buffer, many.completions[1].size}, large));
}

TEST_P(Matching, AMessageThatDoesNotFitAMultiReceiveBufferWaitsForTheNext) {
  Buffer buffer(12);
  Op many;
  ASSERT_OK(b.receive_many(to_a, untagged, buffer, 1, {.context = &many}));
  inject(untagged, 1);
  inject(untagged, 2);
  EXPECT_EQ(take(to_a, untagged), 2U);
  ASSERT_EQ(many.completions.size(), 2U);
  EXPECT_FALSE(many.completions[0].released);
  EXPECT_EQ(many.completions[1].operation, Operation::release);
  EXPECT_TRUE(many.completions[1].released);
  EXPECT_OK(many.completions[1].status);
}

}  // namespace
}  // namespace sennit::test

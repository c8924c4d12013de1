#include "support/node.hpp"

namespace sennit::test {
namespace {

class Levels : public PairTest {};
ON_LINKS(Levels, links_between_processes());

TEST_P(Levels, ReusableAndArrivedNeedNoCallFromThePeer) {
  for (const Level level : {Level::reusable, Level::arrived}) {
    Op sent;
    ASSERT_OK(a.send(to_b, 1, bytes_of(level), {.context = &sent, .level = level}));
    ASSERT_TRUE(ends_without_b(sent, patience));
    EXPECT_OK(await(sent).status);
  }
  Op flushed;
  ASSERT_OK(a.flush(to_b, {.context = &flushed, .level = Level::arrived}));
  EXPECT_TRUE(ends_without_b(flushed, patience));
}

TEST_P(Levels, DeliveredWaitsForThePeersEndpointButNotForAReceive) {
  Op sent;
  Op flushed;
  ASSERT_OK(a.send(to_b, 1, Bytes(), {.context = &sent, .level = Level::delivered}));
  ASSERT_OK(a.flush(any_peer, {.context = &flushed, .level = Level::delivered}));
  EXPECT_FALSE(ends_without_b(sent, 100ms));
  EXPECT_FALSE(flushed.done());
  EXPECT_OK(await(sent).status);
  EXPECT_OK(await(flushed).status);
}

TEST_P(Levels, MatchedWaitsForAReceiveEvenIfThePeerTakesOtherMessagesIn) {
  // An endpoint that waits for something takes in the small messages that its peers wait on.
  Op never;
  ASSERT_OK(b.receive(to_a, 9, MutableBytes(), {.context = &never}));
  for (const std::size_t size : {0, 8, 60'000, 3'000'000}) {
    const Buffer message = pattern(size);
    const Buffer other(63 << 10);
    Buffer buffer(size);
    Op sent;
    Op received;
    ASSERT_OK(a.send(to_b, 1, message, {.context = &sent, .level = Level::matched}));
    Op taken_in;
    ASSERT_OK(a.send(to_b, 2, other, {.context = &taken_in}));
    await(taken_in);
    run_for(20ms);
    EXPECT_FALSE(sent.done()) << size;
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    EXPECT_OK(await(sent).status);
    EXPECT_OK(await(received).status);
    EXPECT_TRUE(same(buffer, message));
  }
  ASSERT_OK(b.cancel(&never));
  await(never);
  EXPECT_EQ(a.send(to_b, 1, Bytes(), {.level = Level::matched, .copy = true}), Errc::invalid_argument);
  EXPECT_EQ(a.flush(to_b, {.level = Level::matched}), Errc::invalid_argument);
}

TEST_P(Levels, AnUnattendedRegionIsServedWithoutACallFromThePeer) {
  std::array<std::uint64_t, 2> words{};
  const Key unattended = b.expose(room_of(words[0]), {.unattended = true}).value();
  const Key ordinary = b.expose(room_of(words[1])).value();
  const std::uint64_t value = 7;
  std::array<Op, 2> puts;
  connect();
  ASSERT_OK(a.put(to_b, {unattended}, bytes_of(value), {.context = &puts[0]}));
  EXPECT_TRUE(ends_without_b(puts[0], patience));
  ASSERT_OK(a.put(to_b, {ordinary}, bytes_of(value), {.context = &puts[1]}));
  EXPECT_FALSE(ends_without_b(puts[1], 100ms));
  EXPECT_OK(await(puts[1]).status);
  EXPECT_EQ(words, (std::array{value, value}));
}

TEST_P(Levels, DeliveredNeedsNoCallAfterThePeersReceiveHasCompleted) {
  connect();
  for (const std::size_t size : {8, 10'000, 3'000'000}) {
    const Buffer message = pattern(size);
    Buffer buffer(size);
    Op sent;
    Op received;
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    ASSERT_OK(a.send(to_b, 1, message, {.context = &sent, .level = Level::delivered}));
    await(received);
    ASSERT_TRUE(ends_without_b(sent, patience)) << size;
  }
}

TEST_P(Levels, InjectsLeaveWithoutAnotherCall) {
  for (int i = 0; i < 50; ++i) ASSERT_OK(a.inject(to_b, 1, bytes_of(i)));
  Counter received;
  int value = 0;
  for (int i = 0; i < 50; ++i)
    ASSERT_OK(b.receive(to_a, 1, room_of(value), {.quiet = true, .counter = &received}));
  EXPECT_OK(b.wait(received, 50, patience));
  EXPECT_EQ(value, 49);
}

class Flush : public PairTest {};
ON_LINKS(Flush, all_links());

TEST_P(Flush, WaitsForEarlierSendsAndNotForLaterOnes) {
  const Buffer message = pattern(never_eager);
  Buffer buffer(message.size());
  Op flushed;
  ASSERT_OK(a.send(to_b, 1, message, {.quiet = true}));
  ASSERT_OK(a.flush(to_b, {.context = &flushed, .level = Level::delivered}));
  ASSERT_OK(a.send(to_b, 2, message, {.quiet = true}));
  run_for(50ms);
  EXPECT_FALSE(flushed.done());

  ASSERT_OK(b.receive(to_a, 1, buffer, {.quiet = true}));
  EXPECT_OK(await(flushed).status);
  EXPECT_EQ(await(flushed).operation, Operation::flush);
  EXPECT_TRUE(same(buffer, message));
}

TEST_P(Flush, OfNothingEndsAtOnceAndMakesNoContact) {
  for (const Peer peer : {to_b, any_peer}) {
    Op flushed;
    ASSERT_OK(a.flush(peer, {.context = &flushed, .level = Level::delivered}));
    a.turn();
    EXPECT_TRUE(flushed.done());
  }
  EXPECT_EQ(a.link_to(to_b), "");
}

class Counters : public PairTest {};
ON_LINKS(Counters, all_links());

TEST_P(Counters, CountQuietOperationsWhoseFailuresStillComplete) {
  Counter sends;
  Counter receives;
  const Buffer message(100'000);
  Buffer buffer(message.size());
  Op fitting;
  Op cut;
  ASSERT_OK(a.inject(to_b, 1, Bytes(message).first(8), {.counter = &sends}));
  ASSERT_OK(a.send(to_b, 1, message, {.quiet = true, .counter = &sends}));
  ASSERT_OK(b.receive(to_a, 1, MutableBytes(), {.context = &cut, .quiet = true, .counter = &receives}));
  ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &fitting, .quiet = true, .counter = &receives}));
  until([&] { return sends.succeeded == 2 && receives.succeeded == 1; });
  EXPECT_EQ(await(cut).status, Errc::truncated);
  EXPECT_FALSE(fitting.done());
  EXPECT_EQ(receives.failed, 1U);
  EXPECT_EQ(sends.failed, 0U);
  EXPECT_OK(b.wait(receives, 2, Duration::zero()));
  EXPECT_EQ(b.wait(receives, 3, 1ms), Errc::timed_out);
}

}  // namespace
}  // namespace sennit::test

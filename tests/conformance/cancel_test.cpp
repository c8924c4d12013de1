#include "support/node.hpp"

namespace sennit::test {
namespace {

constexpr std::byte refill{0xee};

/// Each test ends its operations once by cancel() and once by a deadline.
class Cancel : public PairTest {
 protected:
  /// With `node` alone making calls.
  static void end(Node& node, Op& op, Duration timeout, const CancelOptions& options = {}) {
    ASSERT_FALSE(op.done());
    if (timeout == forever) node.cancel(&op, options).check();
    while (!op.done()) node.turn(patience);
    EXPECT_EQ(op.completions.at(0).status, timeout == forever ? Errc::cancelled : Errc::timed_out);
  }
  /// Returns when a part has moved, and not all.
  void stall(const Buffer& buffer) {
    until([&] { return same(Bytes(buffer).first(8), Bytes(message).first(8)); });
    ASSERT_EQ(buffer.back(), std::byte{0});
  }

  /// More than can leave for a peer that makes no calls: its spool takes 16 MiB, and TCP's buffers up to 36.
  const std::size_t huge = GetParam().link == "tcp" ? 96 << 20 : 32 << 20;
  const Buffer message = pattern(huge);
  static constexpr std::array<Duration, 2> timeouts{forever, 700ms};
};
// A receiver that can pull does not stall.
ON_LINKS(Cancel, links_without_pull());

TEST_P(Cancel, ASendThatNothingHasMatchedLeavesNoTrace) {
  for (const Duration timeout : timeouts) {
    Op sent;
    ASSERT_OK(a.send(to_b, 1, message, {.context = &sent, .timeout = timeout}));
    until([&] { return b.probe(to_a, 1).ok(); });
    end(a, sent, timeout);
    settle();
    EXPECT_EQ(b.probe(to_a, 1).status(), Errc::not_found);
    EXPECT_EQ(a.cancel(&sent), Errc::not_found);
  }
}

TEST_P(Cancel, AStalledSendReadsNoMoreAndItsReceiveFails) {
  for (const Duration timeout : timeouts) {
    Buffer source = message;
    Buffer buffer(huge);
    Op sent;
    Op received;
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    ASSERT_OK(a.send(to_b, 1, source, {.context = &sent, .timeout = timeout}));
    stall(buffer);
    end(a, sent, timeout);
    std::ranges::fill(source, refill);
    EXPECT_EQ(await(received).status, Errc::abandoned);
    EXPECT_EQ(buffer.back(), std::byte{0});
  }
}

TEST_P(Cancel, AStalledReceiveIsWrittenNoMoreAndItsSendFails) {
  for (const Duration timeout : timeouts) {
    Buffer buffer(huge);
    Op sent;
    Op received;
    ASSERT_OK(a.send(to_b, 1, message, {.context = &sent, .level = Level::delivered}));
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received, .timeout = timeout}));
    stall(buffer);
    EXPECT_EQ(b.cancel(&received), Errc::not_found);
    end(b, received, timeout, {.even_if_matched = true});
    std::ranges::fill(buffer, refill);
    EXPECT_EQ(await(sent).status, Errc::abandoned);
    settle();
    EXPECT_TRUE(same(buffer, Buffer(huge, refill)));
  }
}

TEST_P(Cancel, AStalledPutReadsNoMoreAndNeitherSignalsNorNotifies) {
  for (const Duration timeout : timeouts) {
    Buffer source = message;
    Buffer region(huge);
    const Key key = b.expose(region).value();
    Op put;
    ASSERT_OK(
        a.put(to_b, {key}, source,
              {.context = &put, .data = 1, .signal = Signal{{key, huge - 8}, ~0ULL}, .timeout = timeout}));
    stall(region);
    end(a, put, timeout);
    std::ranges::fill(source, refill);
    settle();
    EXPECT_EQ(region.back(), std::byte{0});
  }
}

TEST_P(Cancel, AStalledGetIsWrittenNoMoreAndTheNextIsRight) {
  Buffer region = message;
  const Key key = b.expose(region).value();
  for (const Duration timeout : timeouts) {
    Buffer buffer(huge);
    Buffer next(100);
    std::array<Op, 2> gets;
    ASSERT_OK(a.get(to_b, {key}, buffer, {.context = &gets[0], .timeout = timeout}));
    ASSERT_OK(a.get(to_b, {key, 7}, next, {.context = &gets[1]}));
    stall(buffer);
    end(a, gets[0], timeout);
    std::ranges::fill(buffer, refill);
    EXPECT_OK(await(gets[1]).status);
    EXPECT_TRUE(same(next, Bytes(message).subspan(7, 100)));
    EXPECT_TRUE(same(buffer, Buffer(huge, refill)));
  }
}

TEST_P(Cancel, ACallAFlushAndAReceiveNeedNoPeerToEnd) {
  for (const Duration timeout : {forever, Duration(5ms)}) {
    std::array<Op, 3> ops;
    ASSERT_OK(a.call(to_b, {}, Bytes(), {}, {.context = &ops[0], .timeout = timeout}));
    end(a, ops[0], timeout);
    ASSERT_OK(a.flush(any_peer, {.context = &ops[1], .level = Level::delivered, .timeout = timeout}));
    end(a, ops[1], timeout);
    ASSERT_OK(a.receive(to_b, 1, MutableBytes(), {.context = &ops[2], .timeout = timeout}));
    end(a, ops[2], timeout);
    settle();
    run_for(5ms);
    for (const Op& op : ops) EXPECT_EQ(op.completions.size(), 1U);
  }
}

TEST_P(Cancel, EndsEveryOperationThatHasTheContext) {
  const Buffer held(never_eager);
  Op job;
  Op other;
  for (const std::uint64_t tag : {1, 2, 3})
    ASSERT_OK(a.receive(any_peer, tag, MutableBytes(), {.context = &job}));
  ASSERT_OK(a.receive(any_peer, untagged, MutableBytes(), {.context = &other}));
  for (const std::uint64_t tag : {4, 5}) ASSERT_OK(a.send(to_b, tag, held, {.context = &job}));
  ASSERT_OK(a.flush(to_b, {.context = &job}));
  ASSERT_OK(a.watch(to_b, &job));

  ASSERT_OK(a.cancel(&job, {.only_one = true}));
  a.turn();
  EXPECT_EQ(job.completions.size(), 1U);
  ASSERT_OK(a.cancel(&job));
  a.turn();
  EXPECT_EQ(std::ranges::count(job.completions, Errc::cancelled, &Completion::status), 7);
  EXPECT_EQ(a.cancel(&job), Errc::not_found);
  EXPECT_FALSE(other.done());
}

}  // namespace
}  // namespace sennit::test

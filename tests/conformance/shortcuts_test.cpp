// What the links and the engine do differently once traffic is heavy must not show.

#include <thread>

#include "support/child.hpp"

namespace sennit::test {
namespace {

class Shortcuts : public PairTest {
 protected:
  // No timer is to wake a sleeper that a message should.
  Shortcuts() : PairTest(Settings{{"SENNIT_UNREACHABLE_TIMEOUT", "inf"}}) {}

  Completion pass(Bytes message, MutableBytes buffer, Level level = Level::reusable) {
    Op sent;
    Op received;
    EXPECT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    EXPECT_OK(a.send(to_b, 1, message, {.context = &sent, .level = level}));
    EXPECT_OK(await(sent).status);
    return await(received);
  }
  void warm_up() {
    const Buffer message(128 << 10);
    Buffer buffer(message.size());
    for (int i = 0; i < 128; ++i) pass(message, buffer);
    connect();
  }
};
ON_LINKS(Shortcuts, all_links());

TEST_P(Shortcuts, EachReceiveOfABurstKeepsItsOwnOptions) {
  constexpr std::uint64_t count = 500;
  // Later rounds reuse the receives of earlier ones.
  for (std::uint64_t round = 0; round < 5; ++round) {
    std::vector<Op> received(count);
    std::vector<std::uint64_t> values(count);
    Counter counter;
    const auto kind = [&](std::uint64_t i) { return (i + round) % 25; };
    for (std::uint64_t i = 0; i < count; ++i) {
      ASSERT_OK(b.receive(to_a, 0, room_of(values[i]).first(kind(i) == 0 ? 4 : 8),
                          {.context = &received[i],
                           .ignore = ~0ULL,
                           .quiet = kind(i) == 7,
                           .counter = kind(i) == 14 ? &counter : nullptr}));
    }
    for (std::uint64_t i = 0; i < count; ++i) {
      const InjectOptions options{.data = i % 3 == 0 ? std::optional(i << i % 40) : std::nullopt};
      ASSERT_OK(insist([&] { return a.inject(to_b, i, bytes_of(i + 1), options); }));
    }
    until([&] { return received[count - 2].done() && received[count - 1].done(); });
    EXPECT_EQ(counter.succeeded, count / 25);
    for (std::uint64_t i = 0; i < count; ++i) {
      EXPECT_EQ(values[i], i + 1);
      ASSERT_EQ(received[i].completions.size(), kind(i) == 7 ? 0U : 1U) << i;
      for (const Completion& done : received[i].completions) {
        EXPECT_EQ(done.status, kind(i) == 0 ? Errc::truncated : Errc::ok);
        EXPECT_EQ(std::tuple(done.tag, done.peer, done.tagged), std::tuple(i, to_a, true));
        EXPECT_EQ(std::pair(done.has_data, done.data), std::pair(i % 3 == 0, i % 3 == 0 ? i << i % 40 : 0));
      }
    }
  }
}

TEST_P(Shortcuts, BytesArriveFromAnyAlignment) {
  warm_up();
  const Buffer source = pattern(50'000);
  for (const std::size_t size : {2040, 4096, 32768, 40'000}) {
    for (std::size_t offset = 0; offset < 64; ++offset) {
      Buffer buffer(size);
      ASSERT_OK(pass(Bytes(source).subspan(offset, size), buffer).status);
      ASSERT_TRUE(same(buffer, Bytes(source).subspan(offset, size)));
    }
  }
}

TEST_P(Shortcuts, AMessageThatComesUnaskedIsCutLikeAnyOther) {
  warm_up();
  const Buffer message = pattern(100'000);
  for (const Level level : {Level::reusable, Level::delivered}) {
    for (const std::size_t room : {0, 1, 40'000, 99'999, 100'000}) {
      Buffer buffer(message.size());
      const Completion done = pass(message, MutableBytes(buffer).first(room), level);
      EXPECT_EQ(std::pair(done.size, done.cut), std::pair(room, message.size() - room));
      Buffer expected = message;
      std::ranges::fill(MutableBytes(expected).subspan(room), std::byte{0});
      EXPECT_TRUE(same(buffer, expected));
    }
  }
}

class Bystanders : public Shortcuts {};
ON_LINKS(Bystanders, links_between_processes());

TEST_P(Bystanders, AMiddlingMessageNeedsNoFurtherCallOfItsSender) {
  warm_up();
  const Buffer message = pattern(100'000);
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
  ASSERT_OK(a.send(to_b, 1, message, {.quiet = true}));
  b.turn(patience);
  ASSERT_TRUE(received.done());
  EXPECT_TRUE(same(buffer, message));
}

TEST_P(Bystanders, AreHeardByAnEndpointThatSpinsOnAnotherPeer) {
  std::vector<std::pair<Node*, Peer>> others;
  for (int i = 0; i < 20; ++i) {
    Node& other = add(GetParam().settings);
    others.emplace_back(&other, other.add_peer(b.address()).value());
  }
  for (int round = 0; round < 2; ++round) {
    for (const auto& [other, hub] : others) {
      Op received;
      ASSERT_OK(b.receive(any_peer, 2, MutableBytes(), {.context = &received}));
      for (const auto end = Clock::now() + 3ms; Clock::now() < end;) b.turn();
      ASSERT_OK(other->inject(hub, 2, {}));
      for (const auto end = Clock::now() + patience; !received.done() && Clock::now() < end;) b.turn();
      ASSERT_TRUE(received.done());
    }
  }
}

TEST_P(Bystanders, DoNotMissADeadlineThatTheirMessageHasMet) {
  std::vector<std::pair<Node*, Peer>> others;
  for (int i = 0; i < 20; ++i) {
    Node& other = add(GetParam().settings);
    others.emplace_back(&other, other.add_peer(b.address()).value());
    ASSERT_OK(other.inject(others.back().second, 1, {}));
    until([&] { return b.claim(any_peer, 1).ok(); });
  }
  for (const auto end = Clock::now() + 5ms; Clock::now() < end;) b.turn();
  std::vector<Op> received(others.size());
  for (Op& op : received) ASSERT_OK(b.receive(any_peer, 2, MutableBytes(), {.context = &op, .timeout = 5ms}));
  for (const auto& [other, hub] : others) ASSERT_OK(other->inject(hub, 2, {}));
  std::this_thread::sleep_for(50ms);
  run_for(1ms);
  for (const Op& op : received) EXPECT_OK(await(op).status);
}

TEST_P(Bystanders, ASleeperIsWokenByThePeerThatItHadBeenSpinningOn) {
  connect();
  for (const auto end = Clock::now() + 20ms; Clock::now() < end;) pass({}, {});
  Op received;
  ASSERT_OK(b.receive(to_a, 2, MutableBytes(), {.context = &received}));
  const std::jthread later([&] {
    std::this_thread::sleep_for(20ms);
    EXPECT_OK(a.inject(to_b, 2, {}));
  });
  const auto start = Clock::now();
  b.turn(20s);
  EXPECT_TRUE(received.done());
  EXPECT_LT(Clock::now() - start, 20s);
}

class LongLived : public PairTest {};
ON_LINKS(LongLived, all_links());

TEST_P(LongLived, AReceiveThatWasPostedFirstGetsItsMessageFromAmidARun) {
  connect();
  ASSERT_OK(a.inject(to_b, 0x100, {}));  // It stays unexpected.
  settle();
  for (int round = 0; round < 3; ++round) {
    Op rare;
    std::array<Op, 8> common;
    std::array<std::uint64_t, 9> words{};
    ASSERT_OK(b.receive(any_peer, 5, room_of(words[8]), {.context = &rare}));
    for (std::size_t i = 0; i < 8; ++i)
      ASSERT_OK(b.receive(to_a, 0, room_of(words[i]), {.context = &common[i], .ignore = 0xff}));
    for (std::uint64_t tag = 1; tag <= 9; ++tag) ASSERT_OK(a.inject(to_b, tag, bytes_of(tag)));
    await(common.back());
    EXPECT_EQ(await(rare).tag, 5U);
    EXPECT_EQ(words, (std::array<std::uint64_t, 9>{1, 2, 3, 4, 6, 7, 8, 9, 5}));
  }
  Op old;
  ASSERT_OK(b.receive(to_a, 0x100, MutableBytes(), {.context = &old}));
  EXPECT_OK(await(old).status);
}

}  // namespace
}  // namespace sennit::test

#include <sys/mman.h>

#include <random>

#include "support/node.hpp"

namespace sennit::test {
namespace {

class Messages : public PairTest {};
ON_LINKS(Messages, all_links());

/// Either side of every size at which a link changes its ways.
std::vector<std::size_t> sizes() {
  std::vector<std::size_t> all{0, 1, 2, 3, 5, 13, (3 << 20) + 5};
  for (const std::size_t edge :
       {8, 16, 32, 2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10, 1 << 20}) {
    all.insert(all.end(), {edge - 1, edge, edge + 1});
  }
  return all;
}

TEST_P(Messages, ArriveWholeAtEverySizeWhetherExpectedOrNot) {
  // Twice, as shared memory changes its ways after the first few megabytes.
  for (const bool expected : {true, false, true, false}) {
    for (const std::size_t size : sizes()) {
      SCOPED_TRACE(size);
      const Buffer message = pattern(size, size);
      Buffer buffer(size + 1, std::byte{0xee});
      Op sent;
      Op received;
      ASSERT_OK(a.send(to_b, 7, message, {.context = &sent}));
      if (!expected) settle();
      ASSERT_OK(b.receive(to_a, 7, buffer, {.context = &received}));

      const Completion done = await(received);
      EXPECT_OK(done.status);
      EXPECT_EQ(done.operation, Operation::receive);
      EXPECT_EQ(done.size, size);
      EXPECT_EQ(done.buffer, buffer.data());
      EXPECT_EQ(done.peer, to_a);
      EXPECT_EQ(done.tag, 7U);
      EXPECT_FALSE(done.has_data);
      EXPECT_TRUE(same(Bytes(buffer).first(size), message));
      EXPECT_EQ(buffer.back(), std::byte{0xee});
      EXPECT_OK(await(sent).status);
      EXPECT_EQ(await(sent).operation, Operation::send);
      EXPECT_EQ(await(sent).size, size);
    }
  }
}

TEST_P(Messages, CarryCompletionDataOfAnyWidth) {
  for (const std::size_t size : {0, 8, 200'000}) {
    for (const std::uint64_t data : {0ULL, 0xffffffffULL, 0x100000000ULL, ~0ULL}) {
      const Buffer message = pattern(size);
      Buffer buffer(size);
      Op sent;
      Op received;
      ASSERT_OK(b.receive(any_peer, untagged, buffer, {.context = &received}));
      ASSERT_OK(a.send(to_b, untagged, message, {.context = &sent, .data = data}));
      EXPECT_TRUE(await(received).has_data);
      EXPECT_FALSE(await(received).tagged);
      EXPECT_EQ(await(received).data, data);
      EXPECT_TRUE(same(buffer, message));
      await(sent);
    }
  }
}

TEST_P(Messages, AreGatheredAndScattered) {
  for (const std::size_t size : {100, 12'000, 50'000, 900'000}) {
    const Buffer message = pattern(size);
    const Bytes from = message;
    const std::array<Bytes, 4> pieces{from.first(3), Bytes(), from.subspan(3, size / 2),
                                      from.subspan(3 + size / 2)};
    for (const bool gathered : {true, false}) {
      Buffer head(size / 3);
      Buffer tail(size - head.size());
      const std::array<MutableBytes, 3> rooms{head, MutableBytes(), tail};
      Op sent;
      Op received;
      ASSERT_OK(b.receive(to_a, 1, rooms, {.context = &received}));
      ASSERT_OK(gathered ? a.send(to_b, 1, pieces, {.context = &sent})
                         : a.send(to_b, 1, message, {.context = &sent}));
      EXPECT_EQ(await(received).size, size);
      EXPECT_TRUE(same(head, from.first(head.size())));
      EXPECT_TRUE(same(tail, from.subspan(head.size())));
      await(sent);
    }
  }
}

TEST_P(Messages, MatchInTheOrderSentWhateverTheirSizes) {
  constexpr std::size_t count = 300;
  std::mt19937 random(1);
  std::vector<Buffer> messages;
  std::vector<Op> sent(count);
  for (std::size_t i = 0; i < count; ++i) {
    messages.push_back(pattern(random() % (1U << random() % 19), i));
    ASSERT_OK(a.send(to_b, 5, messages[i], {.context = &sent[i]}));
  }
  Buffer buffer(1 << 18);
  for (std::size_t i = 0; i < count; ++i) {
    Op received;
    ASSERT_OK(b.receive(any_peer, 5, buffer, {.context = &received}));
    ASSERT_TRUE(same(Bytes(buffer).first(await(received).size), messages[i])) << "message " << i;
  }
  for (const Op& op : sent) EXPECT_OK(await(op).status);
}

TEST_P(Messages, TruncationReportsTheBytesPlacedAndTheBytesCut) {
  const std::array<std::pair<std::size_t, std::size_t>, 6> cases{
      {{100, 40}, {100, 0}, {12'000, 11'999}, {2'000'000, 70'001}, {2'000'000, 10}, {2'000'000, 0}}};
  for (const bool expected : {true, false}) {
    for (const auto& [size, room] : cases) {
      SCOPED_TRACE(testing::Message() << size << " into " << room);
      const Buffer message = pattern(size);
      Buffer buffer(room + 64, std::byte{0xee});
      Op sent;
      Op received;
      ASSERT_OK(a.send(to_b, 9, message, {.context = &sent, .data = 3}));
      if (!expected) settle();
      ASSERT_OK(b.receive(to_a, 9, MutableBytes(buffer).first(room), {.context = &received}));

      const Completion done = await(received);
      EXPECT_EQ(done.status, Errc::truncated);
      EXPECT_EQ(done.size, room);
      EXPECT_EQ(done.cut, size - room);
      EXPECT_EQ(done.tag, 9U);
      EXPECT_EQ(done.data, 3U);
      EXPECT_TRUE(same(Bytes(buffer).first(room), Bytes(message).first(room)));
      EXPECT_TRUE(same(Bytes(buffer).subspan(room), Buffer(64, std::byte{0xee})));
      EXPECT_OK(await(sent).status);
    }
  }
}

TEST_P(Messages, AnInjectFreesItsBufferAtOnceAndDoesNotComplete) {
  // Behind sends that fill the link, so that it has to be kept.
  const Buffer filler = pattern(16 << 10);
  for (int i = 0; i < 60; ++i) ASSERT_OK(a.send(to_b, 1, filler, {.quiet = true}));
  Buffer message = pattern(max_inject_size);
  ASSERT_OK(a.inject(to_b, 2, message));
  std::ranges::fill(message, std::byte{0});

  Buffer buffer(max_inject_size);
  Op received;
  ASSERT_OK(b.receive(to_a, 2, buffer, {.context = &received}));
  await(received);
  EXPECT_TRUE(same(buffer, pattern(max_inject_size)));
}

TEST_P(Messages, BadCallsAreRefusedWithTheReasonAndHaveNoEffect) {
  const Buffer large(max_inject_size + 1);
  const Status too_long = a.inject(to_b, 1, large);
  EXPECT_EQ(too_long, Errc::too_large);
  EXPECT_EQ(too_long.message(), "the size of an inject is 4097, and the limit is 4096");
  EXPECT_EQ(a.send(to_b, 1, std::vector<Bytes>(max_segments + 1)), Errc::too_large);
  EXPECT_EQ(b.receive(to_a, 1, std::vector<MutableBytes>(max_segments + 1)), Errc::too_large);
  EXPECT_EQ(a.send(any_peer, 1, large), Errc::invalid_argument);
  EXPECT_EQ(a.send(Peer{99}, 1, large), Errc::invalid_argument);
  EXPECT_EQ(b.receive(Peer{99}, 1, MutableBytes()), Errc::invalid_argument);
  EXPECT_EQ(a.add_peer(Address()).status(), Errc::invalid_argument);
  settle();
  EXPECT_EQ(b.probe(any_peer, 0, ~0ULL).status(), Errc::not_found);
}

TEST_P(Messages, RevealASenderThatWasNeverAdded) {
  Node& stranger = add(GetParam().settings);
  ASSERT_OK(stranger.inject(stranger.add_peer(b.address()).value(), 4, {}));
  Op received;
  ASSERT_OK(b.receive(any_peer, 4, MutableBytes(), {.context = &received}));
  const Peer source = await(received).peer;
  EXPECT_EQ(b.address_of(source).value(), stranger.address());
  EXPECT_EQ(b.add_peer(stranger.address()).value(), source);
}

class FullMessages : public PairTest {};
ON_LINKS(FullMessages, all_links());

TEST_P(FullMessages, MayBeLongerThan32BitsCanSay) {
  constexpr std::size_t size = (1ULL << 32) + 1;
  // The pages of the message that are never written take no memory.
  const auto map = [] {
    void* start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    madvise(start, size, MADV_HUGEPAGE);
    return MutableBytes(static_cast<std::byte*>(start), size);
  };
  const MutableBytes message = map();
  const MutableBytes buffer = map();
  for (std::size_t at = 0; at < size; at += 1 << 28) message[at] = static_cast<std::byte>(1 + (at >> 28));
  for (const std::size_t length : {(1UL << 31) - 1, (1UL << 31) + 1, size}) {
    Op sent;
    Op received;
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    ASSERT_OK(a.send(to_b, 1, Bytes(message).last(length), {.context = &sent}));
    // rxd moves a gibibyte in about 20 s on a busy machine.
    for (const auto end = Clock::now() + 4 * patience; !received.done() && Clock::now() < end;) turn();
    EXPECT_EQ(await(received).size, length);
    EXPECT_EQ(await(sent).size, length);
    EXPECT_TRUE(same(buffer.first(length), message.last(length)));
  }
  for (const MutableBytes bytes : {message, buffer}) munmap(bytes.data(), size);
}

}  // namespace
}  // namespace sennit::test

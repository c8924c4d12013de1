#include "support/child.hpp"

namespace sennit::test {
namespace {

constexpr std::uint64_t one = 1;
const Atomic increment{AtomicOp::sum, AtomicType::uint64, bytes_of(one)};

class Allocation : public PairTest {
 protected:
  Errc put(Remote at, Bytes bytes) {
    Op op;
    a.put(to_b, at, bytes, {.context = &op}).check();
    return await(op).status;
  }
  /// The first access gives a local peer its window.
  void touch(Key key) {
    std::byte first{};
    Op op;
    a.get(to_b, {key}, room_of(first), {.context = &op}).check();
    ASSERT_OK(await(op).status);
    run_for(5ms);
  }
};
ON_LINKS(Allocation, all_links());

TEST_P(Allocation, IsARegionLikeAnyOther) {
  const auto [memory, key] = b.allocate(100'000).value();
  const Key fixed = b.allocate(8, {.writable = false}).value().key;
  EXPECT_TRUE(same(memory, Buffer(100'000)));
  touch(key);
  touch(fixed);
  const Buffer bytes = pattern(memory.size());
  EXPECT_OK(put({key}, bytes));
  EXPECT_EQ(put({key, 1}, bytes), Errc::out_of_bounds);
  EXPECT_EQ(put({key, ~0ULL}, bytes_of(one)), Errc::out_of_bounds);
  EXPECT_EQ(put({fixed}, bytes_of(one)), Errc::access_denied);
  EXPECT_TRUE(same(memory, bytes));
  ASSERT_OK(b.revoke(key));
  EXPECT_EQ(put({key}, bytes), Errc::bad_key);
  EXPECT_EQ(b.allocate(SIZE_MAX).status(), Errc::too_large);
}

TEST_P(Allocation, NeedsNothingOfALocalTarget) {
  if (GetParam().link != "shm") GTEST_SKIP() << "only shared memory is mapped";
  const auto [memory, key] = b.allocate(24).value();
  touch(key);
  Counter ended;
  const RemoteOptions counted{.quiet = true, .counter = &ended};
  RemoteOptions signalled = counted;
  signalled.signal = Signal{{key, 16}, 3};
  std::uint64_t old = 0;
  std::array<std::uint64_t, 3> words{};
  ASSERT_OK(a.put(to_b, {key, 8}, bytes_of(41UL), signalled));
  ASSERT_OK(a.fetch_atomic(to_b, {key, 8}, increment, room_of(old), counted));
  ASSERT_OK(a.get(to_b, {key}, room_of(words), counted));
  EXPECT_EQ(std::tuple(ended.succeeded.load(), old, words),
            std::tuple(3U, 41U, std::array<std::uint64_t, 3>{0, 42, 3}));
  EXPECT_TRUE(same(memory, bytes_of(words)));
}

TEST_P(Allocation, SendsMessagesLikeAnyOtherMemory) {
  const MutableBytes memory = a.allocate(40 << 20).value().memory;
  for (const std::size_t size : {100UL, 40'000UL, 200'000UL, memory.size() - 5}) {
    const MutableBytes message = memory.subspan(5, size);
    std::ranges::copy(pattern(size, size), message.begin());
    Buffer buffer(size);
    Op sent;
    Op received;
    ASSERT_OK(a.send(to_b, 1, message, {.context = &sent}));
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    EXPECT_EQ(std::pair(await(sent).status, await(received).status), std::pair(Errc::ok, Errc::ok));
    EXPECT_TRUE(same(buffer, message));
  }
}

/// With no CMA, and a sender that makes no call, only a window can give the receiver the bytes.
TEST(AllocatedMessage, IsReadThroughAWindowUnlessItsSenderHasTakenItBack) {
  const Settings settings{{"SENNIT_LINKS", "shm"}, {"SENNIT_SHM_PULL", "0"}};
  Node sender(settings);
  Node receiver(settings);
  const Peer peer = sender.add_peer(receiver.address()).value();
  const MutableBytes memory = sender.allocate(never_eager).value().memory;
  Buffer buffer(memory.size());
  for (const bool taken_back : {false, false, true}) {
    std::ranges::copy(pattern(memory.size()), memory.begin());
    Op sent;
    Op received;
    ASSERT_OK(sender.send(peer, 1, memory, {.context = &sent}));
    while (!receiver.probe(any_peer, 1)) sender.turn();
    ASSERT_OK(receiver.receive(any_peer, 1, buffer, {.context = &received}));
    if (taken_back) {
      ASSERT_OK(sender.cancel(&sent));
      std::ranges::fill(memory, std::byte{0});
    }
    for (const auto deadline = Clock::now() + patience; !received.done() && Clock::now() < deadline;)
      receiver.turn();
    ASSERT_TRUE(received.done());
    EXPECT_EQ(received.completions[0].status, taken_back ? Errc::abandoned : Errc::ok);
    EXPECT_TRUE(taken_back || same(buffer, memory));
    while (!sent.done()) sender.turn();
  }
}

class AllocationOfAProcess : public ProcessTest {};
ON_LINKS(AllocationOfAProcess, links_between_processes());

TEST_P(AllocationOfAProcess, GivesNoValueOnceItsOwnerIsDead) {
  Child owner([&](const Line& line) {
    Node node(GetParam().settings);
    (void)node.allocate(8, {.key = Key{1}}).value();
    line.meet(node);
    for (;;) node.turn(1s);
  });
  Node& node = open();
  const Peer peer = owner.meet(node);
  for (std::uint64_t i = 0; i < 160; ++i) {
    if (i == 30) owner.kill();
    Op op;
    std::uint64_t old = 999;
    const Status posted = node.fetch_atomic(peer, {Key{1}}, increment, room_of(old), {.context = &op});
    ASSERT_EQ(std::pair(posted ? await(op).status : posted.code(), old),
              i < 30 ? std::pair(Errc::ok, i) : std::pair(Errc::peer_died, 999UL));
    if (i == 0) run_for(5ms);
  }
}

}  // namespace
}  // namespace sennit::test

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

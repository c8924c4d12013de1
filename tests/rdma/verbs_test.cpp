// What the NIC does by itself on rc, and what a message costs it on rc and ud.

#include <sys/mman.h>

#include "rdma/guest.hpp"

namespace sennit::test {
namespace {

class Nic : public InGuest<PairTest> {
 protected:
  /// While this lives, `b` makes no calls.
  Errc without_target(const std::function<Status(const RemoteOptions&)>& post, Duration timeout = patience) {
    Op op;
    post({.context = &op, .timeout = timeout}).check();
    while (!op.done()) a.turn(forever);
    return op.completions[0].status;
  }

  /// The first accesses fetch the NIC's key and make a queue pair, for which the target is needed.
  void warm_up(Remote at) {
    std::uint64_t word = 0;
    until([&] {
      run_for(50ms);
      return without_target([&](auto& how) { return a.get(to_b, at, room_of(word), how); }, 200ms) ==
             Errc::ok;
    });
  }
};
ON_LINKS(Nic, (std::array{LinkCase{"rc", "rc", {{"SENNIT_LINKS", "rc"}, {"SENNIT_RC_ATOMICS", "on"}}}}));

TEST_P(Nic, ServesAllocatedMemoryForATargetThatMakesNoCallsUntilItIsRevoked) {
  const Allocated region = b.allocate(4096).value();
  const Remote at{region.key, 8};
  std::uint64_t word = 0;
  warm_up(at);
  const Buffer bytes = pattern(1000);
  Buffer back(bytes.size());
  ASSERT_OK(without_target([&](auto& how) { return a.put(to_b, {at.key, 16}, bytes, how); }));
  ASSERT_OK(without_target([&](auto& how) { return a.get(to_b, {at.key, 16}, back, how); }));
  EXPECT_TRUE(same(back, bytes));
  EXPECT_TRUE(same(region.memory.subspan(16, bytes.size()), bytes));
  for (std::uint64_t i = 0; i < 3; ++i) {
    ASSERT_OK(
        without_target([&](auto& how) { return a.fetch_atomic(to_b, at, add_one, room_of(word), how); }));
    EXPECT_EQ(word, i);
  }

  // This one meets a remote access error, which breaks its queue pair.
  ASSERT_OK(b.revoke(at.key));
  Op refused;
  ASSERT_OK(a.put(to_b, at, bytes, {.context = &refused}));
  EXPECT_EQ(await(refused).status, Errc::bad_key);
  warm_up({b.allocate(8).value().key});
}

TEST_P(Nic, ReadsALargeMessageFromASenderThatMakesNoCallsAndNeverAnUnmappedOne) {
  constexpr std::size_t size = never_eager;
  connect();
  void* place = nullptr;
  Buffer buffer(size);
  for (std::uint64_t round = 0; round < 3; ++round) {
    place = mmap(place, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const MutableBytes message(static_cast<std::byte*>(place), size);
    std::ranges::copy(pattern(size, round), message.begin());
    Op sent;
    Op received;
    ASSERT_OK(a.send(to_b, 1, message, {.context = &sent}));
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    b.turn(patience);
    ASSERT_TRUE(received.done());
    EXPECT_TRUE(same(buffer, pattern(size, round)));
    EXPECT_OK(await(sent).status);
    ASSERT_EQ(munmap(place, size), 0);
  }
}

TEST_P(Nic, PassesNoBytesOfACancelledSendAsASuccess) {
  connect();
  Buffer message = pattern(never_eager);
  Buffer buffer(message.size());
  std::array<Op, 2> sent;
  std::array<Op, 2> received;
  ASSERT_OK(a.send(to_b, 1, message, {.context = &sent[0]}));
  until([&] { return b.probe(to_a, 1).ok(); });
  ASSERT_OK(a.cancel(&sent[0]));
  std::ranges::fill(message, std::byte{7});
  ASSERT_OK(a.send(to_b, 2, message, {.context = &sent[1]}));
  ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received[0]}));
  EXPECT_EQ(await(received[0]).status, Errc::abandoned);
  ASSERT_OK(b.receive(to_a, 2, buffer, {.context = &received[1]}));
  EXPECT_OK(await(received[1]).status);
  EXPECT_TRUE(same(buffer, message));
  EXPECT_OK(await(sent[1]).status);
}

TEST_P(Nic, LeavesTheBufferOfACancelledReceiveAlone) {
  connect();
  const Buffer message = pattern(16 << 20);
  Buffer buffer(message.size());
  Op sent;
  Op received;
  ASSERT_OK(a.send(to_b, 1, message, {.context = &sent}));
  ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
  until([&] { return same(Bytes(buffer).first(64), Bytes(message).first(64)); });
  ASSERT_OK(b.cancel(&received, {.even_if_matched = true}));
  std::ranges::fill(buffer, std::byte{0});
  EXPECT_EQ(await(received).status, Errc::cancelled);
  await(sent);
  run_for(300ms);
  EXPECT_TRUE(same(buffer, Buffer(buffer.size())));
  settle();
}

class Costs : public InGuest<PairTest> {
 protected:
  /// Soft-RoCE's doorbell is a write() to its device.
  static std::uint64_t doorbells() {
    std::ifstream file("/proc/self/io");
    std::uint64_t count = 0;
    for (std::string name; file >> name >> count && name != "syscw:";) {
    }
    return count;
  }

  /// Returns the sends that the NICs do for each message, acks and credit included.
  double measure(std::size_t size, std::size_t at_once) {
    const std::size_t count = size > 100'000 ? 8 : 256;
    const Buffer message(size);
    Buffer buffer(size);
    const auto [sends, rings] = std::pair(nic_count("rdma_recvs"), doorbells());
    for (std::size_t i = 0; i < count; i += at_once) {
      // Alone, messages go to and fro.
      const auto [from, to, peer] = i % 2 == 0 ? std::tuple(&a, &b, to_b) : std::tuple(&b, &a, to_a);
      Counter ended;
      for (std::size_t j = 0; j < at_once; ++j) {
        to->receive(any_peer, 1, buffer, {.quiet = true, .counter = &ended}).check();
        from->send(peer, 1, message, {.quiet = true, .counter = &ended}).check();
      }
      until([&] { return ended.succeeded == 2 * at_once; });
    }
    const auto each = [&](std::uint64_t total) {
      return static_cast<double>(total) / static_cast<double>(count);
    };
    const std::array costs{each(nic_count("rdma_recvs") - sends), each(doorbells() - rings)};
    std::cout << size << " bytes, " << at_once << " at once: " << costs[0] << " sends, " << costs[1]
              << " writes\n";
    return costs[0];
  }
};
ON_LINKS(Costs, links_named({"rc", "ud"}));

TEST_P(Costs, OfAMessageAreAsTheManualSays) {
  const bool rc = GetParam().link == "rc";
  connect();
  EXPECT_LT(measure(8, 1), rc ? 1.1 : 2.1);
  EXPECT_LT(measure(8, 256), 1.1);
  EXPECT_LT(measure(8192, 1), rc ? 1.2 : 6);
  EXPECT_LT(measure(1 << 20, 1), rc ? 4 : 400);
}

}  // namespace
}  // namespace sennit::test

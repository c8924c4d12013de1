// What the NIC does by itself on rc, and what a message costs it on rc and ud.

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
  double measure(std::size_t size, std::size_t at_once, bool registered = false) {
    const std::size_t count = size > 100'000 ? 8 : 256;
    Buffer plain(size);
    const auto memory_of = [&](Node& node) {
      return registered ? node.allocate(size).value().memory : MutableBytes(plain);
    };
    const std::map<Node*, MutableBytes> memory{{&a, memory_of(a)}, {&b, memory_of(b)}};
    const auto [sends, rings] = std::pair(nic_count("rdma_recvs"), doorbells());
    for (std::size_t i = 0; i < count; i += at_once) {
      // Alone, messages go to and fro.
      const auto [from, to, peer] = i % 2 == 0 ? std::tuple(&a, &b, to_b) : std::tuple(&b, &a, to_a);
      Counter ended;
      for (std::size_t j = 0; j < at_once; ++j) {
        to->receive(any_peer, 1, memory.at(to), {.quiet = true, .counter = &ended}).check();
        from->send(peer, 1, memory.at(from), {.quiet = true, .counter = &ended}).check();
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
  EXPECT_LT(measure(1 << 20, 1), rc ? 160 : 400);
  EXPECT_LT(measure(1 << 20, 1, true), rc ? 4 : 400);
}

}  // namespace
}  // namespace sennit::test

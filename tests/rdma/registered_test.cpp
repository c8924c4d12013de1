// Transfers between registered buffers on rc, which the receiver's NIC reads.

#include <sys/mman.h>

#include <numeric>

#include "gpu/driver.hpp"
#include "rdma/guest.hpp"

namespace sennit::test {
namespace {

class Registered : public InGuest<PairTest> {
 protected:
  static constexpr std::size_t size = 1 << 20;

  ~Registered() override { shim::flap(0); }

  /// Moves new bytes in one of five ways, and checks them.
  void transfer(std::size_t way) {
    const bool gets = way == 2 || way == 4;
    const Buffer bytes = pattern(size, ++transfers);
    std::ranges::copy(bytes, (gets ? there : here).memory.begin());
    Op done;
    Op received;
    if (way == 0) {
      ASSERT_OK(b.receive(to_a, 1, there.memory, {.context = &received}));
      ASSERT_OK(a.send(to_b, 1, here.memory, {.context = &done}));
      ASSERT_OK(await(received).status);
    } else if (way < 3) {
      ASSERT_OK(gets ? a.get(to_b, {there.key}, here.memory, {.context = &done})
                     : a.put(to_b, {there.key}, here.memory, {.context = &done}));
    } else {
      ASSERT_OK(gets ? a.get(batch, {}, {.context = &done}) : a.put(batch, {}, {.context = &done}));
    }
    ASSERT_OK(await(done).status);
    for (const Range& range : way < 3 ? std::vector<Range>{{0, 0, size}} : pages) {
      ASSERT_TRUE(same((gets ? here : there).memory.subspan(gets ? range.local : range.remote, range.size),
                       Bytes(bytes).subspan(gets ? range.remote : range.local, range.size)))
          << "way " << way;
    }
  }

  static std::vector<Range> scattered_pages() {
    std::vector<Range> ranges;
    for (std::size_t page = 1; page < 200; ++page)
      ranges.push_back({page * 7 % 256 << 12, page * 101 % 256 << 12, 4096});
    return ranges;
  }

  static std::uint64_t bytes_read() {
    const auto counts = shim::counts().read_bytes;
    return std::accumulate(counts.begin(), counts.end(), 0UL,
                           [](auto sum, auto each) { return sum + each.second; });
  }

  std::uint64_t transfers = 0;
  Buffer own = Buffer(size);
  Allocated here{own, a.expose(own, {.readable = false, .writable = false, .unattended = true}).value()};
  Allocated there = b.allocate(size).value();
  std::vector<Range> pages = scattered_pages();
  Batch batch = a.prepare(here.key, to_b, there.key, pages).value();
};
ON_LINKS(Registered,
         (std::array{LinkCase{"rc", "rc", {{"SENNIT_LINKS", "rc"}, {"SENNIT_RDMA_DEVICE", "rxe0"}}}}));

TEST_P(Registered, MemoryMovesWithNoCopyNoFurtherRegistrationAndOneQueuePair) {
  const std::uint64_t pairs = shim::counts().rc_pairs;
  connect();
  for (std::size_t way = 0; way < 5; ++way) transfer(way);
  const shim::Counts warm = shim::counts();
  for (std::size_t i = 0; i < 15; ++i) {
    const std::uint64_t before = bytes_read();
    transfer(i % 5);
    EXPECT_GT(bytes_read() - before, size * 3 / 4) << "way " << i % 5;
  }
  const shim::Counts after = shim::counts();
  EXPECT_EQ(after.registrations, warm.registrations);
  EXPECT_LT(after.sent_bytes - warm.sent_bytes, size / 16);
  EXPECT_EQ(after.rc_pairs, pairs + 2) << "there is one at each end";
  EXPECT_EQ(after.strict_reads, 0U);
  EXPECT_EQ(after.relaxed_writable, 0U) << "a flag that is put after its data must land after it";
  ASSERT_OK(a.revoke(here.key));
  EXPECT_EQ(shim::counts().registered_bytes, after.registered_bytes - size);
}

TEST_P(Registered, GpuMemoryIsReadByTheNicAsADmabuf) {
  if (std::getenv("TEST_GPU_MOCKED") == nullptr) GTEST_SKIP() << "it needs the mock CUDA driver";
  const OnGpu source(pattern(size));
  const OnGpu target{Buffer(size)};
  ASSERT_OK(a.expose(source.bytes.subspan(100)).status());
  const Key key = b.expose(target.bytes).value();
  connect();
  const int staged = try_driver("mock_cuda_host_bytes");
  std::array<Op, 2> ops;
  ASSERT_OK(b.receive(to_a, 1, target.bytes.first(size / 2), {.context = &ops[0]}));
  ASSERT_OK(a.send(to_b, 1, source.bytes.subspan(100, size / 2), {.quiet = true}));
  ASSERT_OK(a.put(to_b, {key, size / 2}, source.bytes.subspan(100 + size / 2), {.context = &ops[1]}));
  for (const Op& op : ops) ASSERT_OK(await(op).status);
  EXPECT_EQ(try_driver("mock_cuda_host_bytes"), staged);
  EXPECT_EQ(try_driver("mock_cuda_flushes"), 2) << "a kernel that is running must see the bytes too";
  EXPECT_TRUE(same(contents_of(target.bytes.first(size - 100)), Bytes(pattern(size)).subspan(100)));
}

TEST_P(Registered, OtherMemoryIsNeverRegisteredAndMayBeMappedAnew) {
  connect();
  void* place = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  here.memory = {static_cast<std::byte*>(place), size};
  // Neither of these has to be revoked before that memory is unmapped.
  (void)a.expose(here.memory).value();
  (void)a.expose({static_cast<std::byte*>(nullptr), PTRDIFF_MAX}, {.unattended = true}).value();
  for (std::size_t round = 0; round < 6; ++round) {
    ASSERT_EQ(mmap(place, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
              place);
    const std::uint64_t before = bytes_read();
    transfer(round % 3);
    EXPECT_EQ(bytes_read(), before);
  }
  EXPECT_EQ(munmap(place, size), 0);
}

TEST_P(Registered, TheLaterOfTwoRangesThatOverlapWins) {
  connect();
  pages.push_back({0, pages[0].remote, 4096});
  batch = a.prepare(here.key, to_b, there.key, pages).value();
  pages.erase(pages.begin());
  const std::uint64_t before = bytes_read();
  transfer(3);
  EXPECT_EQ(bytes_read(), before) << "a NIC may write them in either order";
}

TEST_P(Registered, AMessageIsReadFromASenderThatMakesNoCalls) {
  connect();
  std::ranges::copy(pattern(size), own.begin());
  Op sent;
  Op received;
  ASSERT_OK(a.send(to_b, 1, own, {.context = &sent}));
  ASSERT_OK(b.receive(to_a, 1, there.memory, {.context = &received}));
  b.turn(patience);
  ASSERT_TRUE(received.done());
  EXPECT_TRUE(same(there.memory, own));
  EXPECT_OK(await(sent).status);
}

TEST_P(Registered, NoBytesOfACancelledSendPassAsASuccess) {
  connect();
  for (const bool revoked : {false, true}) {
    Op sent;
    Op received;
    ASSERT_OK(a.send(to_b, 1, own, {.context = &sent}));
    until([&] { return b.probe(to_a, 1).ok(); });
    ASSERT_OK(a.cancel(&sent));
    if (revoked) {
      ASSERT_OK(a.revoke(here.key));
    }
    ASSERT_OK(b.receive(to_a, 1, there.memory, {.context = &received}));
    EXPECT_EQ(await(received).status, Errc::abandoned);
    await(sent);
    transfer(0);
  }
}

TEST_P(Registered, TheBufferOfACancelledReceiveIsLeftAlone) {
  connect();
  const MutableBytes message = a.allocate(16 << 20).value().memory;
  const MutableBytes buffer = b.allocate(message.size()).value().memory;
  std::ranges::fill(message, std::byte{7});
  Op sent;
  Op received;
  ASSERT_OK(a.send(to_b, 1, message, {.context = &sent}));
  ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
  until([&] { return buffer[0] == message[0]; });
  ASSERT_OK(b.cancel(&received, {.even_if_matched = true}));
  std::ranges::fill(buffer, std::byte{0});
  EXPECT_EQ(await(received).status, Errc::cancelled);
  await(sent);
  run_for(300ms);
  EXPECT_TRUE(same(buffer, Buffer(buffer.size())));
  transfer(0);
}

TEST_P(Registered, EveryTransferIsRightThoughThePortFlaps) {
  connect();
  shim::flap(30);
  for (const std::uint64_t enough = shim::counts().flaps + 10;
       shim::counts().flaps < enough && !HasFailure();)
    transfer(transfers % 5);
}

}  // namespace
}  // namespace sennit::test

// Buffers in GPU memory, through each face. The driver is a mock, whose memory the CPU cannot touch, unless
// LD_LIBRARY_PATH leads to a real one.

#include <rdma/fi_rma.h>

#include <sys/resource.h>

#include "gpu/driver.hpp"
#include "shmem/meeting.hpp"
#include "support/child.hpp"
#include "support/fabric.hpp"

extern "C" [[gnu::weak]] void mock_cuda_break(bool now);

namespace sennit::test {
namespace {

class Gpu : public PairTest {};
ON_LINKS(Gpu, links_named({"shm", "tcp"}));

TEST_P(Gpu, MessagesLeaveAndLandAtEverySize) {
  for (const std::size_t size : {8UL, 4096UL, 100'000UL, never_eager}) {
    const OnGpu message(pattern(size));
    const OnGpu buffer(Buffer(size + 1));
    Counter counted;
    Op received;
    ASSERT_OK(b.receive(to_a, 1, buffer.bytes, {.context = &received, .counter = &counted}));
    ASSERT_OK(size == 8 ? a.inject(to_b, 1, message.bytes) : a.send(to_b, 1, message.bytes, {.quiet = true}));
    const Completion done = await(received);
    EXPECT_EQ(std::tuple(done.status, done.size, done.buffer, counted.succeeded.load()),
              std::tuple(Errc::ok, size, buffer.bytes.data(), 1U));
    EXPECT_TRUE(same(contents_of(buffer.bytes.first(size)), pattern(size)));
    EXPECT_EQ(contents_of(buffer.bytes).back(), std::byte{0});
  }
}

TEST_P(Gpu, PiecesMayBeOnEitherSideAndACancelledReceiveIsLeftAlone) {
  const Buffer whole = pattern(300);
  const OnGpu tail(Bytes(whole).subspan(100));
  const OnGpu front(Buffer(150));
  Buffer back(100);
  std::array<Op, 2> received;
  ASSERT_OK(b.receive(to_a, 1, std::array{front.bytes, MutableBytes(back)}, {.context = &received[0]}));
  ASSERT_OK(a.send(to_b, 1, std::array<Bytes, 2>{Bytes(whole).first(100), tail.bytes}, {.quiet = true}));
  EXPECT_EQ(await(received[0]).status, Errc::truncated);
  ASSERT_OK(b.receive(to_a, 1, front.bytes, {.context = &received[1]}));
  ASSERT_OK(b.cancel(&received[1]));
  EXPECT_EQ(await(received[1]).status, Errc::cancelled);
  EXPECT_TRUE(same(contents_of(front.bytes), Bytes(whole).first(150)));
  EXPECT_TRUE(same(back, Bytes(whole).subspan(150, 100)));
  EXPECT_EQ(b.receive_many(to_a, 1, front.bytes, 1), Errc::invalid_argument);
}

TEST_P(Gpu, ARegionTakesPutsGetsAtomicsAndSignals) {
  const OnGpu region(Buffer(never_eager + 8));
  const Key key = b.expose(region.bytes).value();
  for (const std::size_t size : {8UL, 5000UL, never_eager}) {
    const OnGpu source(pattern(size, size));
    const OnGpu back{Buffer(size)};
    std::array<Op, 2> ops;
    ASSERT_OK(a.put(to_b, {key, 8}, source.bytes, {.context = &ops[0], .signal = Signal{{key}, 2, true}}));
    ASSERT_OK(a.get(to_b, {key, 8}, back.bytes, {.context = &ops[1]}));
    for (const Op& op : ops) ASSERT_OK(await(op).status);
    EXPECT_TRUE(same(contents_of(back.bytes), pattern(size, size)));
    EXPECT_TRUE(same(contents_of(region.bytes.subspan(8, size)), pattern(size, size)));
  }
  const OnGpu operand(bytes_of(10UL));
  Op fetched;
  ASSERT_OK(a.atomic(to_b, {key}, {AtomicOp::sum, AtomicType::uint64, operand.bytes}, {.quiet = true}));
  ASSERT_OK(a.fetch_atomic(to_b, {key}, {AtomicOp::sum, AtomicType::uint64, operand.bytes}, operand.bytes,
                           {.context = &fetched}));
  ASSERT_OK(await(fetched).status);
  EXPECT_TRUE(same(contents_of(operand.bytes), bytes_of(16UL)));
  EXPECT_TRUE(same(contents_of(region.bytes.first(8)), bytes_of(26UL)));
}

TEST_P(Gpu, AnUnattendedRegionIsServedWithoutACallFromItsOwner) {
  const OnGpu region(Buffer(never_eager + 8));
  const Key key = b.expose(region.bytes, {.unattended = true}).value();
  connect();
  const auto status_without_b = [&](const Op& op) {
    return ends_without_b(op, patience) ? op.completions[0].status : Errc::timed_out;
  };
  for (const bool direct : {false, true}) {
    for (const std::size_t size : {8UL, 5000UL, never_eager}) {
      const Buffer bytes = pattern(size, size + (direct ? 1 : 0));
      const OnGpu source(bytes);
      const OnGpu back{Buffer(size)};
      const Key own = a.expose(source.bytes.first(direct ? size : 0)).value();
      std::array<Op, 2> ops;
      ASSERT_OK(a.put(to_b, {key, 8}, source.bytes, {.context = &ops[0], .signal = Signal{{key}, 2, true}}));
      ASSERT_OK(a.get(to_b, {key, 8}, back.bytes, {.context = &ops[1]}));
      for (const Op& op : ops) ASSERT_OK(status_without_b(op));
      EXPECT_TRUE(same(contents_of(back.bytes), bytes));
      EXPECT_TRUE(same(contents_of(region.bytes.subspan(8, size)), bytes));
      EXPECT_OK(a.revoke(own));
    }
  }
  std::uint64_t signals = 0;
  Op fetched;
  ASSERT_OK(a.fetch_atomic(to_b, {key}, {}, room_of(signals), {.context = &fetched}));
  ASSERT_OK(status_without_b(fetched));
  EXPECT_EQ(signals, 12U);
  EXPECT_OK(b.revoke(key));
}

TEST(GpuPieces, AreGatheredAndScatteredAndAFailureIsReported) {
  const Buffer whole = pattern(3 << 20);
  const OnGpu memory(Buffer(whole.size() + 1));
  const std::array to{memory.bytes.last(100), MutableBytes(), memory.bytes.first(whole.size() - 100)};
  const std::array<Bytes, 2> from{to[0], to[2]};
  Buffer back(whole.size());
  ASSERT_OK(scatter_to_gpu(to, whole.data()));
  EXPECT_TRUE(same(contents_of(to[2]), Bytes(whole).subspan(100)));
  ASSERT_OK(gather_from_gpu(from, back.data()));
  EXPECT_TRUE(same(back, whole));
  EXPECT_EQ(scatter_to_gpu(std::array{to[0], MutableBytes(back)}, whole.data()), Errc::invalid_argument);
  if (mock_cuda_break == nullptr) return;
  mock_cuda_break(true);
  EXPECT_EQ(scatter_to_gpu(to, whole.data()), Errc::no_resources);
  EXPECT_EQ(gather_from_gpu(from, back.data()), Errc::no_resources);
  mock_cuda_break(false);
}

TEST_P(Gpu, ACopyThatFailsIsNoSuccess) {
  if (mock_cuda_break == nullptr) GTEST_SKIP() << "only the mock can be made to fail";
  const OnGpu memory(Buffer(10'000));
  const Key key = b.expose(memory.bytes).value();
  Buffer local(memory.bytes.size());
  std::array<Op, 5> ops;
  mock_cuda_break(true);
  EXPECT_EQ(a.send(to_b, 1, memory.bytes), Errc::no_resources);
  EXPECT_OK(b.receive(to_a, 1, memory.bytes, {.context = &ops[0], .quiet = true}));
  EXPECT_OK(a.inject(to_b, 1, bytes_of(1)));
  EXPECT_OK(a.put(to_b, {key}, local, {.context = &ops[1]}));
  EXPECT_OK(a.get(to_b, {key}, local, {.context = &ops[2]}));
  EXPECT_OK(a.get(to_b, {key}, MutableBytes(local).first(8), {.context = &ops[3]}));
  EXPECT_OK(a.fetch_atomic(to_b, {key}, {}, MutableBytes(local).first(8), {.context = &ops[4]}));
  for (const Op& op : ops) EXPECT_EQ(await(op).status, Errc::no_resources);
  mock_cuda_break(false);
}

TEST_P(Gpu, ALongCopyThatFailsEndsBothSides) {
  if (mock_cuda_break == nullptr) GTEST_SKIP() << "only the mock can be made to fail";
  const OnGpu memory{Buffer(never_eager)};
  const Key key = b.expose(memory.bytes).value();
  Buffer local(never_eager);
  const Key host_key = b.expose(local).value();
  std::array<Op, 6> ops;
  mock_cuda_break(true);
  ASSERT_OK(b.receive(to_a, 1, local, {.context = &ops[0]}));
  ASSERT_OK(a.send(to_b, 1, memory.bytes, {.context = &ops[1]}));
  EXPECT_EQ(await(ops[1]).status, Errc::no_resources);
  EXPECT_EQ(await(ops[0]).status, Errc::abandoned);
  for (std::size_t i = 2; i < ops.size(); ++i) {
    const Remote at{i < 4 ? key : host_key};
    const MutableBytes own = i < 4 ? MutableBytes(local) : memory.bytes;
    ASSERT_OK(i % 2 == 0 ? a.put(to_b, at, own, {.context = &ops[i]})
                         : a.get(to_b, at, own, {.context = &ops[i]}));
    EXPECT_EQ(await(ops[i]).status, Errc::no_resources) << i;
  }
  mock_cuda_break(false);
}

TEST_P(Gpu, LongTransfersReachAllocatedMemoryOnceItIsMapped) {
  const Allocated region = b.allocate(never_eager).value();
  for (std::uint64_t round = 0; round < 3; ++round) {
    const OnGpu source(pattern(never_eager, round));
    const OnGpu back{Buffer(never_eager)};
    const OnGpu received{Buffer(never_eager)};
    std::array<Op, 3> ops;
    ASSERT_OK(a.put(to_b, {region.key}, source.bytes, {.context = &ops[0]}));
    ASSERT_OK(a.get(to_b, {region.key}, back.bytes, {.context = &ops[1]}));
    ASSERT_OK(await(ops[1]).status);
    ASSERT_OK(a.receive(to_b, 1, received.bytes, {.context = &ops[2]}));
    ASSERT_OK(b.send(to_a, 1, region.memory, {.quiet = true}));
    for (const Op* op : {&ops[0], &ops[2]}) ASSERT_OK(await(*op).status);
    for (const OnGpu* each : {&back, &received})
      EXPECT_TRUE(same(contents_of(each->bytes), pattern(never_eager, round)));
  }
}

TEST_P(Gpu, ABatchMovesBetweenAGpuAndTheHost) {
  constexpr std::size_t size = 3 << 20;
  const Buffer bytes = pattern(size);
  const std::vector<Range> swapped{
      {0, size / 2, size / 2}, {size / 2, 0, 5}, {size / 2 + 5, 5, size / 2 - 5}};
  for (const bool gpu_is_local : {false, true}) {
    const OnGpu on_gpu(bytes);
    Buffer on_host = bytes;
    const Key local = a.expose(gpu_is_local ? on_gpu.bytes : MutableBytes(on_host)).value();
    const Key remote = b.expose(gpu_is_local ? MutableBytes(on_host) : on_gpu.bytes).value();
    const Batch batch = a.prepare(local, to_b, remote, swapped).value();
    std::array<Op, 2> ops;
    ASSERT_OK(a.put(batch, {}, {.context = &ops[0]}));
    ASSERT_OK(await(ops[0]).status);
    const Buffer there = gpu_is_local ? on_host : contents_of(on_gpu.bytes);
    EXPECT_TRUE(same(Bytes(there).first(size / 2), Bytes(bytes).last(size / 2)));
    gpu_is_local ? on_gpu.start_to_fill(Buffer(size)) : void(std::ranges::fill(on_host, std::byte{0}));
    ASSERT_OK(a.get(batch, {}, {.context = &ops[1]}));
    ASSERT_OK(await(ops[1]).status);
    EXPECT_TRUE(same(gpu_is_local ? contents_of(on_gpu.bytes) : on_host, bytes));
    ASSERT_OK(a.revoke(local));
    ASSERT_OK(b.revoke(remote));
  }
}

TEST_P(Gpu, StagingFourGibibytesHoldsLittleOfTheHostsMemory) {
  if (sanitized) GTEST_SKIP() << "a sanitizer has memory of its own";
  constexpr std::size_t size = 4ULL << 30;
  constexpr std::size_t real = 128 << 20;  // The mock's memory repeats after that.
  const OnGpu source(size);
  const OnGpu target(size);
  const Buffer bytes = pattern(1 << 20);
  for (const OnGpu* each : {&source, &target}) {
    const InContext current;
    for (std::size_t at = 0; at < real; at += bytes.size()) {
      each == &source ? call_driver("cuMemcpy", &source.bytes[at], bytes.data(), bytes.size())
                      : call_driver("cuMemsetD8_v2", &target.bytes[at], 0, bytes.size());
      call_driver("cuCtxSynchronize");
    }
  }
  const auto peak = [] {
    rusage usage{};
    return getrusage(RUSAGE_SELF, &usage), usage.ru_maxrss << 10;
  };
  const long before = peak();
  Op received;
  ASSERT_OK(b.receive(to_a, 1, target.bytes, {.context = &received}));
  ASSERT_OK(a.send(to_b, 1, source.bytes, {.quiet = true}));
  const Completion done = await(received);
  EXPECT_EQ(std::tuple(done.status, done.size), std::tuple(Errc::ok, size));
  std::printf("both sides together took %ld MiB more\n", (peak() - before) >> 20);
  EXPECT_LT(peak() - before, 64 << 20);
  EXPECT_TRUE(
      same(contents_of(target.bytes.last(bytes.size())), contents_of(source.bytes.last(bytes.size()))));
}

TEST(GpuProvider, OffersHmemOnlyToWhoeverAsksAndMovesIt) {
  EXPECT_EQ(answer_to(*hints_for(0))->caps & FI_HMEM, 0U);
  const PortOptions options{.caps = FI_TAGGED | FI_RMA | FI_HMEM};
  const Port a(options);
  const Port b(options);
  const fi_addr_t to_b = a.insert(b);
  const OnGpu source(pattern(100));
  const OnGpu target(Buffer(200));
  const Region region(b, target.bytes, 1);
  ASSERT_EQ(fi_trecv(b.ep, target.bytes.data(), 100, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr), 0);
  ASSERT_EQ(fi_tinject(a.ep, source.bytes.data(), 100, to_b, 1), 0);
  EXPECT_EQ(b.next(a).len, 100U);
  ASSERT_EQ(fi_write(a.ep, source.bytes.data(), 100, nullptr, to_b, 100, 1, nullptr), 0);
  EXPECT_EQ(a.next(b).err, 0);
  for (const std::size_t start : {0, 100})
    EXPECT_TRUE(same(contents_of(target.bytes.subspan(start, 100)), pattern(100)));
}

TEST(GpuShmem, TheHostsCallsTakeGpuBuffersAndTheGpuHeap) {
  setenv("SENNIT_INTERFACES", "lo", 1);
  Meeting meeting;
  const auto pe = [&](int me) {
    return [&, me](const Line&) {
      const OnGpu source(pattern(10'000, me));
      ASSERT_EQ(meeting.join(me, 2), SHMEMX_OK);
      shmemx_device_t device = nullptr;
      {
        const InContext current;
        ASSERT_EQ(shmemx_device_init(SHMEMX_DEVICE_CUDA, 1 << 20, &device), SHMEMX_OK);
      }
      for (void* symmetric : {shmem_malloc(10'000), shmemx_device_malloc(10'000)}) {
        const OnGpu back(Buffer(10'000));
        shmem_putmem(symmetric, source.bytes.data(), 10'000, 1 - me);
        shmem_barrier_all();
        shmem_getmem(back.bytes.data(), symmetric, 10'000, me);
        EXPECT_TRUE(same(contents_of(back.bytes), pattern(10'000, 1 - me)));
      }
      auto* word = static_cast<long*>(shmemx_device_malloc(sizeof(long)));
      shmem_atomic_add(word, 5, 0);
      shmem_barrier_all();
      EXPECT_EQ(shmem_atomic_fetch(word, 0), 10);
      auto* const on_host = static_cast<long*>(shmem_malloc(sizeof(long)));
      *on_host = 7;
      const OnGpu fetched(Buffer(sizeof(long)));
      shmem_atomic_fetch_nbi(reinterpret_cast<long*>(fetched.bytes.data()), on_host, me);
      shmem_quiet();
      EXPECT_TRUE(same(contents_of(fetched.bytes), bytes_of(*on_host)));
      EXPECT_EQ(shmem_sum_reduce(SHMEM_TEAM_WORLD, word, word, 1), SHMEMX_INVALID);
      shmem_finalize();
    };
  };
  Child first(pe(0));
  Child second(pe(1));
  EXPECT_TRUE(first.succeeds());
  EXPECT_TRUE(second.succeeds());
}

}  // namespace
}  // namespace sennit::test

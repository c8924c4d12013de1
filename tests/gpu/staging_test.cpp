// Buffers in GPU memory, through each face. The driver is a mock, whose memory the CPU cannot touch, unless
// LD_LIBRARY_PATH leads to a real one.

#include <rdma/fi_rma.h>

#include "shmem/meeting.hpp"
#include "support/child.hpp"
#include "support/fabric.hpp"

extern "C" {
[[gnu::weak]] void mock_cuda_break(bool now);
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuMemAlloc_v2(void** memory, std::size_t size);
int cuMemFree_v2(void* memory);
int cuCtxPushCurrent_v2(void* context);
int cuCtxPopCurrent_v2(void** context);
int cuMemcpyAsync(void* to, const void* from, std::size_t size, void* stream);
int cuStreamSynchronize(void* stream);
}

namespace sennit::test {
namespace {

/// Held only where it is needed, since staging must work on a thread that has no context.
struct InContext {
  InContext() {
    EXPECT_EQ(cuInit(0), 0);
    EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 0), 0);
    EXPECT_EQ(cuCtxPushCurrent_v2(context), 0);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() { cuCtxPopCurrent_v2(&context); }

  void* context = nullptr;
};

void copy_by_driver(void* to, const void* from, std::size_t size) {
  const InContext current;
  void* const default_stream = reinterpret_cast<void*>(1);  // NOLINT(performance-no-int-to-ptr)
  EXPECT_EQ(cuMemcpyAsync(to, from, size, default_stream), 0);
  EXPECT_EQ(cuStreamSynchronize(default_stream), 0);
}

Buffer contents_of(Bytes on_gpu) {
  Buffer bytes(on_gpu.size());
  copy_by_driver(bytes.data(), on_gpu.data(), bytes.size());
  return bytes;
}

struct OnGpu {
  explicit OnGpu(Bytes contents) {
    setenv("TEST_GPU_GUARDED", "1", 1);
    const InContext current;
    void* start = nullptr;
    EXPECT_EQ(cuMemAlloc_v2(&start, contents.size()), 0);
    bytes = {static_cast<std::byte*>(start), contents.size()};
    copy_by_driver(start, contents.data(), contents.size());
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() {
    const InContext current;
    cuMemFree_v2(bytes.data());
  }

  MutableBytes bytes;
};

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

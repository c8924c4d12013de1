// What the CUDA driver does behind a program's calls.

#include <list>
#include <thread>

#include "gpu/driver.hpp"
#include "sennit/gpu.hpp"
#include "support/node.hpp"

namespace sennit::test {
namespace {

class Driver : public PairTest {
 protected:
  Buffer sent_from(const OnGpu& source) {
    Buffer bytes(source.bytes.size());
    Op received;
    EXPECT_OK(b.receive(to_a, 1, bytes, {.context = &received}));
    EXPECT_OK(a.send(to_b, 1, source.bytes, {.quiet = true}));
    EXPECT_OK(await(received).status);
    return bytes;
  }
};
ON_LINKS(Driver, links_named({"shm"}));

TEST_P(Driver, ASendAfterACopyOrAFillHasTheirBytes) {
  connect();
  for (const std::size_t size : {100UL, never_eager}) {
    const OnGpu source(size);
    source.start_to_fill(pattern(size));
    EXPECT_TRUE(same(sent_from(source), pattern(size)));
    const InContext current;
    call_driver("cuMemsetD8_v2", source.bytes.data(), 7, size);
    EXPECT_TRUE(same(sent_from(source), Buffer(size, std::byte{7})));
  }
}

// A wait for each piece would outlast the kernel's patience.
TEST_P(Driver, ManyNewAllocationsWaitOnlyOnceForAKernelThatWaitsForThem) {
  const Buffer whole = pattern(200);
  std::list<OnGpu> allocations;
  std::vector<Bytes> pieces;
  for (const std::byte& each : whole) pieces.emplace_back(allocations.emplace_back(Bytes(&each, 1)).bytes);
  std::atomic<bool> ended = false;
  const auto kernel = [](void* flag) {
    auto& stop = *static_cast<std::atomic<bool>*>(flag);
    for (const auto end = Clock::now() + patience; !stop && Clock::now() < end;)
      std::this_thread::sleep_for(1ms);
    stop = true;
  };
  const InContext current;
  call_driver("cuLaunchHostFunc", static_cast<void*>(nullptr), +kernel, &ended);
  Buffer back(whole.size());
  const std::string said = stderr_of([&] { EXPECT_OK(gather_from_gpu(pieces, back.data())); });
  EXPECT_NE(said.find("default stream is still busy"), std::string::npos) << said;
  EXPECT_FALSE(ended.exchange(true));
  call_driver("cuCtxSynchronize");
  EXPECT_TRUE(same(back, whole));
}

TEST_P(Driver, AGraphCaptureSurvivesASend) {
  const OnGpu source(pattern(never_eager));
  const InContext current;
  void* stream = nullptr;
  void* graph = nullptr;
  call_driver("cuStreamCreate", &stream, 1U);
  call_driver("cuStreamBeginCapture_v2", stream, 0);
  EXPECT_TRUE(same(sent_from(source), pattern(never_eager)));
  EXPECT_EQ(try_driver("cuStreamEndCapture", stream, &graph), 0);
}

TEST_P(Driver, BuffersWorkOnEachGpuAndAfterAReset) {
  for (int round = 0; round < 2 * count_gpus(); ++round) {
    EXPECT_TRUE(same(sent_from(OnGpu(pattern(never_eager, round), round / 2)), pattern(never_eager, round)));
    call_driver("cuDevicePrimaryCtxReset_v2", round / 2);
  }
}

TEST_P(Driver, TwoEndpointsLoseNoAtomicOnOneRegion) {
  constexpr std::uint64_t each = 5000;
  const OnGpu word(bytes_of(0UL));
  const auto add = [&](Node& node) {
    const Key key = node.expose(word.bytes).value();
    const Peer self = node.add_peer(node.address()).value();
    Counter done;
    for (std::uint64_t i = 1; i <= each; ++i) {
      ASSERT_OK(node.atomic(self, {key}, {AtomicOp::sum, AtomicType::uint64, bytes_of(1UL)},
                            {.quiet = true, .counter = &done}));
      ASSERT_OK(node.Endpoint::wait(done, i, forever));
    }
  };
  std::jthread other(add, std::ref(b));
  add(a);
  other.join();
  EXPECT_TRUE(same(contents_of(word.bytes), bytes_of(2 * each)));
}

}  // namespace
}  // namespace sennit::test

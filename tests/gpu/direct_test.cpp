// Transfers between GPU regions on one host, which never touch its memory.

#include "gpu/driver.hpp"
#include "support/child.hpp"

namespace sennit::test {
namespace {

class BetweenGpus : public ProcessTest {
 protected:
  static constexpr std::size_t size = 1 << 20;
  static constexpr Key key{1};

  static int staged() { return try_driver("mock_cuda_host_bytes"); }

  void meet(Node& node, Peer peer) {
    Op met;
    ASSERT_OK(node.inject(peer, 0, {}));
    ASSERT_OK(node.receive(peer, 0, MutableBytes(), {.context = &met}));
    ASSERT_OK(await(met).status);
  }
};
ON_LINKS(BetweenGpus, links_named({"shm"}));

TEST_P(BetweenGpus, MessagesPutsGetsAndBatchesAreNotStaged) {
  const Buffer bytes = pattern(4 * size);
  Child other([&](const Line& line) {
    const OnGpu memory(bytes, 1);
    Node& node = open();
    const Peer peer = line.meet(node);
    ASSERT_OK(node.expose(memory.bytes, {.key = key}).status());
    meet(node, peer);
    const int before = staged();
    std::array<Op, 2> ops;
    ASSERT_OK(node.send(peer, 1, memory.bytes.first(size), {.context = &ops[0]}));
    ASSERT_OK(node.put(peer, {key, size}, memory.bytes.subspan(size, size), {.context = &ops[1]}));
    for (const Op& op : ops) ASSERT_OK(await(op).status);
    meet(node, peer);
    EXPECT_EQ(staged(), before);
  });
  const OnGpu memory{Buffer(4 * size)};
  Node& node = open();
  const Peer peer = other.meet(node);
  ASSERT_OK(node.expose(memory.bytes, {.key = key}).status());
  const int before = staged();
  meet(node, peer);
  const std::vector<Range> ranges{{3 * size + 9, 3 * size + 9, size - 9}, {3 * size, 3 * size, 9}};
  std::array<Op, 3> ops;
  ASSERT_OK(node.receive(peer, 1, memory.bytes.first(size), {.context = &ops[0]}));
  ASSERT_OK(node.get(peer, {key, 2 * size}, memory.bytes.subspan(2 * size, size), {.context = &ops[1]}));
  ASSERT_OK(node.get(node.prepare(key, peer, key, ranges).value(), {}, {.context = &ops[2]}));
  for (const Op& op : ops) ASSERT_OK(await(op).status);
  meet(node, peer);
  EXPECT_EQ(staged(), before);
  EXPECT_TRUE(same(contents_of(memory.bytes), bytes));
  EXPECT_TRUE(other.succeeds([&] { node.turn(1ms); }));
}

TEST_P(BetweenGpus, AReceiverMayResetItsGpu) {
  Child sender([&](const Line& line) {
    const OnGpu memory(pattern(size));
    Node& node = open();
    const Peer peer = line.meet(node);
    ASSERT_OK(node.expose(memory.bytes).status());
    for (int round = 0; round < 2; ++round) {
      meet(node, peer);
      ASSERT_OK(node.send(peer, 1, memory.bytes, {.quiet = true}));
    }
    meet(node, peer);
  });
  Node& node = open();
  const Peer peer = sender.meet(node);
  for (std::size_t round = 0; round < 2; ++round) {
    call_driver("cuDevicePrimaryCtxReset_v2", 0);
    std::list<OnGpu> buffers;  // One of them is likely to be where the sender's region was mapped.
    for (std::size_t i = 0; i <= 8 * round; ++i) buffers.emplace_back(Buffer(size));
    meet(node, peer);
    Op received;
    ASSERT_OK(node.receive(peer, 1, buffers.back().bytes, {.context = &received}));
    ASSERT_OK(await(received).status);
    EXPECT_TRUE(same(contents_of(buffers.back().bytes), pattern(size)));
  }
  meet(node, peer);
  EXPECT_TRUE(sender.succeeds([&] { node.turn(1ms); }));
}

TEST_P(BetweenGpus, NoBytesOfACancelledSendPassAsASuccess) {
  Child sender([&](const Line& line) {
    const OnGpu memory(pattern(size));
    Node& node = open();
    const Peer peer = line.meet(node);
    ASSERT_OK(node.expose(memory.bytes).status());
    meet(node, peer);
    Op sent;
    ASSERT_OK(node.send(peer, 1, memory.bytes, {.context = &sent}));
    line.signal();
    line.await_signal();
    ASSERT_OK(node.cancel(&sent));
    EXPECT_EQ(await(sent).status, Errc::cancelled);
    meet(node, peer);
  });
  const OnGpu memory{Buffer(size)};
  Node& node = open();
  const Peer peer = sender.meet(node);
  meet(node, peer);
  sender.await_signal();
  Op received;
  ASSERT_OK(node.receive(peer, 1, memory.bytes, {.context = &received}));
  run_for(20ms);
  sender.signal();
  EXPECT_EQ(await(received).status, Errc::abandoned);
  meet(node, peer);
  EXPECT_TRUE(sender.succeeds([&] { node.turn(1ms); }));
}

}  // namespace
}  // namespace sennit::test

// What an endpoint does for its peers while its program makes no calls.

#include <thread>

#include "support/child.hpp"
#include "support/node.hpp"

namespace sennit::test {
namespace {

class Absence : public ProcessTest {
 protected:
  /// The completion of an operation, for which only `node` makes calls.
  static Completion alone(Node& node, const Op& op) {
    for (const auto deadline = Clock::now() + patience; !op.done() && Clock::now() < deadline;)
      node.turn(10ms);
    return op.done() ? op.completions.front() : Completion{.status = Errc::timed_out};
  }

  void expect_message(Node& node, Peer peer, std::uint64_t tag, std::size_t size) {
    Buffer buffer(size);
    Op received;
    ASSERT_OK(node.receive(peer, 0, buffer, {.context = &received, .ignore = ~0ULL}));
    ASSERT_OK(await(received).status) << "message " << tag;
    ASSERT_EQ(await(received).tag, tag);
    ASSERT_TRUE(same(buffer, pattern(size, tag)));
  }
};
ON_LINKS(Absence, links_between_processes());

TEST_P(Absence, ASenderClosesWhileItsReceiverWaitsForItsEnd) {
  const auto size_of = [](std::uint64_t tag) -> std::size_t {
    return tag == 3 ? 20 << 20 : tag < 40 ? 100'000 : 8;
  };
  constexpr std::uint64_t count = 20'000;  // More than its credit.
  Child sender([&](const Line& line) {
    Node& node = open();
    const Peer peer = line.meet(node);
    std::vector<Buffer> messages(count);
    for (std::uint64_t tag = 0; tag < count; ++tag)
      ASSERT_OK(node.send(peer, tag, messages[tag] = pattern(size_of(tag), tag), {.quiet = true}));
    EXPECT_TRUE(node.close(patience).ok());
  });
  Node& node = open();
  const Peer peer = sender.meet(node);
  Buffer first(size_of(0));
  Op received;
  ASSERT_OK(node.receive(any_peer, 0, first, {.context = &received}));
  ASSERT_TRUE(sender.succeeds());

  EXPECT_TRUE(same(first, Buffer(first.size()))) << "a posted buffer was written outside a call";
  EXPECT_OK(await(received).status);
  EXPECT_TRUE(same(first, pattern(first.size(), 0)));
  for (std::uint64_t tag = 1; tag < count && !HasFailure(); ++tag)
    expect_message(node, peer, tag, size_of(tag));
}

TEST_P(Absence, InjectsBeforeAnExitNeedNoPollOfTheReceivers) {
  Child sender([&](const Line& line) {
    Node& node = open();
    const Peer peer = line.meet(node);
    std::uint64_t accepted = 0;
    while (node.inject(peer, accepted, pattern(max_inject_size, accepted))) ++accepted;
    line.write(bytes_of(accepted));
    std::exit(0);
  });
  Node& node = open();
  const Peer peer = sender.meet(node);
  std::uint64_t accepted = 0;
  sender.read(room_of(accepted));
  ASSERT_TRUE(sender.succeeds());
  EXPECT_GE(accepted, 64U);
  for (std::uint64_t tag = 0; tag < accepted && !HasFailure(); ++tag)
    expect_message(node, peer, tag, max_inject_size);
}

TEST_P(Absence, ACloseWaitsForWhatIsPastTheReceiversLimit) {
  Child sender([&](const Line& line) {
    Node& node = open();
    const Buffer message = pattern(never_eager, 0);
    ASSERT_OK(node.send(line.meet(node), 0, message, {.quiet = true}));
    EXPECT_TRUE(node.close().ok());
    line.signal();
  });
  Node& node = open({{"SENNIT_UNEXPECTED_LIMIT", "1MiB"}});
  const Peer peer = sender.meet(node);
  std::this_thread::sleep_for(500ms);
  EXPECT_FALSE(sender.readable());
  expect_message(node, peer, 0, never_eager);
  EXPECT_TRUE(sender.succeeds([&] { node.turn(); }));
}

TEST_P(Absence, ACallFromAClosingPeerRunsAtTheNextPollAndBeforeWhatFollowsIt) {
  const Buffer request = pattern(never_eager);
  Node& server = open();
  Node& client = open();
  std::uint64_t word = 0;
  const std::uint64_t unit = 1;
  const Key key = server.expose(room_of(word)).value();
  std::optional<std::uint64_t> seen;
  ASSERT_OK(server.set_handler(HandlerId{1}, [&](ActiveMessage& call) {
    EXPECT_TRUE(same(call.bytes, request));
    seen = word;
  }));
  const Peer peer = client.add_peer(server.address()).value();
  ASSERT_OK(client.call(peer, HandlerId{1}, request));
  ASSERT_OK(client.put(peer, {key, 0}, bytes_of(unit)));
  EXPECT_TRUE(client.close(patience).ok());
  EXPECT_EQ(std::pair(seen, word), std::pair(std::optional<std::uint64_t>(), 0UL));
  until([&] { return word == 1; });
  EXPECT_EQ(seen, 0U);
}

TEST_P(Absence, TheFirstAccessToAllocatedMemoryEndsWithoutItsOwner) {
  Node& owner = open();
  Node& node = open();
  const Peer peer = node.add_peer(owner.address()).value();
  const Buffer bytes = pattern(300'000);
  std::array<Allocated, 3> regions;
  for (Allocated& region : regions) region = owner.allocate(bytes.size()).value();
  std::ranges::copy(bytes, regions[0].memory.begin());
  owner.turn();

  std::array<Op, 3> ops;
  Buffer got(bytes.size());
  const std::uint64_t five = 5;
  ASSERT_OK(node.inject(peer, 1, {}));
  ASSERT_OK(node.get(peer, {regions[0].key, 0}, got, {.context = &ops[0]}));
  ASSERT_OK(node.put(peer, {regions[1].key, 0}, bytes, {.context = &ops[1]}));
  ASSERT_OK(node.atomic(peer, {regions[2].key, 0}, {AtomicOp::sum, AtomicType::uint64, bytes_of(five)},
                        {.context = &ops[2]}));
  for (const Op& op : ops) ASSERT_OK(alone(node, op).status);
  owner.turn();
  EXPECT_TRUE(same(got, bytes));
  EXPECT_TRUE(same(regions[1].memory, bytes));
  EXPECT_TRUE(same(regions[2].memory.first(sizeof five), bytes_of(five)));
}

TEST_P(Absence, ExposedMemoryIsLeftAloneUntilThePoll) {
  Node& owner = open();
  Node& node = open();
  Buffer memory(24 << 20);  // More than is read for it meanwhile.
  const Buffer bytes = pattern(memory.size());
  const Address address = owner.address();
  const Key allocated = owner.allocate(8).value().key;
  Op put;
  ASSERT_OK(node.put(node.add_peer(owner.address()).value(), {owner.expose(memory).value(), 0}, bytes,
                     {.context = &put}));
  for (const auto end = Clock::now() + 500ms; Clock::now() < end;) node.turn(10ms);
  EXPECT_TRUE(same(memory, Buffer(memory.size())));

  // That holds up no other peer.
  Node& other = open();
  std::uint64_t word = 1;
  Op got;
  ASSERT_OK(other.get(other.add_peer(address).value(), {allocated, 0}, room_of(word), {.context = &got}));
  EXPECT_OK(alone(other, got).status);
  EXPECT_OK(await(put).status);
  EXPECT_TRUE(same(memory, bytes));
}

TEST_P(Absence, ASenderClosesThoughTheReceiveWasPostedAndNeverPolled) {
  Node& receiver = open();
  Node& sender = open();
  const Buffer message = pattern(never_eager);
  Buffer buffer(message.size());
  Op received;
  ASSERT_OK(sender.send(sender.add_peer(receiver.address()).value(), 1, message, {.quiet = true}));
  until([&] { return receiver.probe(any_peer, 1).ok(); });
  ASSERT_OK(receiver.receive(any_peer, 1, buffer, {.context = &received}));
  EXPECT_TRUE(sender.close(patience).ok());
  EXPECT_OK(await(received).status);
  EXPECT_TRUE(same(buffer, message));
}

TEST_P(Absence, CallsThatDoNotPollDoNotKeepPeersWaiting) {
  Node& owner = open();
  Node& node = open();
  std::uint64_t word = 1;
  Op got;
  ASSERT_OK(node.get(node.add_peer(owner.address()).value(), {owner.allocate(8).value().key, 0},
                     room_of(word), {.context = &got}));
  for (const auto deadline = Clock::now() + patience; !got.done() && Clock::now() < deadline; node.turn(5ms))
    ASSERT_TRUE(owner.snapshot().ok());
  EXPECT_EQ(word, 0U);
}

}  // namespace
}  // namespace sennit::test

#include <poll.h>

#include <random>
#include <thread>

#include "support/child.hpp"

namespace sennit::test {
namespace {

class Threads : public ProcessTest {
 protected:
  static Endpoint open_with(EndpointOptions options) {
    options.settings = GetParam().settings;
    options.settings["SENNIT_INTERFACES"] = "lo";
    return Endpoint::open(options).value();
  }
};
ON_LINKS(Threads, links_between_processes());

TEST_P(Threads, ATargetThatMakesNoCallsIsServedAndIdlesForFree) {
  Buffer region = pattern(1 << 20);
  Endpoint target = open_with({.background_progress = true});
  const Key key = target.expose(region).value();
  Node& node = open();
  const Peer peer = node.add_peer(target.address()).value();
  for (int round = 0; round < 2; ++round) {
    Buffer buffer(region.size());
    Op fetched;
    ASSERT_OK(node.get(peer, {key}, buffer, {.context = &fetched}));
    ASSERT_OK(await(fetched).status);
    EXPECT_TRUE(same(buffer, pattern(buffer.size())));
    std::this_thread::sleep_for(100ms);
    const Duration before = cpu_time();
    std::this_thread::sleep_for(500ms);
    // A provider without a descriptor has to be polled.
    EXPECT_LT(cpu_time() - before, GetParam().link == "ofi" || emulated() ? 50ms : 5ms);
  }
}

TEST_P(Threads, ATargetThatMakesNoCallsServesAFirstPutAtomicOrCall) {
  std::uint64_t word = 0;
  Endpoint target = open_with({.background_progress = true});
  const Key key = target.expose(room_of(word)).value();
  ASSERT_OK(target.set_handler(
      {}, [&](ActiveMessage& call) { EXPECT_OK(target.reply(call.ticket, bytes_of(word))); }));
  std::uint64_t seen = 0;
  for (int kind = 0; kind < 3; ++kind) {
    Node& node = open();
    const Peer peer = node.add_peer(target.address()).value();
    Op op;
    ASSERT_OK(kind == 0   ? node.put(peer, {key}, bytes_of(5UL), {.context = &op, .copy = true})
              : kind == 1 ? node.atomic(peer, {key}, {AtomicOp::sum, AtomicType::uint64, bytes_of(2UL)},
                                        {.context = &op})
                          : node.call(peer, {}, Bytes(), room_of(seen), {.context = &op}));
    EXPECT_OK(await(op).status);
  }
  EXPECT_EQ(seen, 7U);
}

class FullThreads : public Threads {};
ON_LINKS(FullThreads, links_between_processes());

TEST_P(FullThreads, ArmingRacesWithAMillionSendsAndLosesNone) {
  Endpoint sleeper = open_with({});
  pollfd ready{sleeper.descriptor().value(), POLLIN, 0};
  const Duration before = cpu_time();
  ASSERT_TRUE(sleeper.arm());
  ASSERT_EQ(::poll(&ready, 1, 5000), 0);
  EXPECT_LT(cpu_time() - before, 50ms);

  const std::uint64_t rounds = GetParam().name == "shm" && !sanitized ? 1'000'000 : 50'000;
  Counter received;
  const std::jthread sender([&](const std::stop_token& stop) {
    Node node(GetParam().settings);
    const Peer peer = node.add_peer(sleeper.address()).value();
    std::minstd_rand random(1);
    for (std::uint64_t round = 0; round < rounds && !stop.stop_requested(); ++round) {
      for (const auto start = Clock::now() + Duration(random() % 4000); Clock::now() < start;) continue;
      EXPECT_OK(node.inject(peer, 1, {}));
      while (received.succeeded <= round && !stop.stop_requested()) node.turn();
    }
  });
  for (std::uint64_t round = 0; round < rounds; ++round) {
    ASSERT_OK(sleeper.receive(any_peer, 1, MutableBytes(), {.counter = &received}));
    for (std::array<Completion, 1> scratch; sleeper.poll(scratch).empty();)
      ASSERT_TRUE(!sleeper.arm() || ::poll(&ready, 1, patience / 1ms) == 1) << "in round " << round;
  }
}

TEST_P(Threads, ShareTwoEndpointsAndMissNoWakeUp) {
  std::array ends{open_with({.thread_safe = true}), open_with({.thread_safe = true})};
  const std::array peers{ends[0].add_peer(ends[1].address()).value(),
                         ends[1].add_peer(ends[0].address()).value()};
  std::vector<std::jthread> threads;
  for (std::uint64_t thread = 0; thread < 6; ++thread) {
    threads.emplace_back([&, side = thread % 2, tag = thread / 2] {
      std::minstd_rand random(side + tag);
      Counter ended;
      for (std::uint64_t round = 0; round < 300; ++round) {
        const std::size_t size = round % 50 == 0 ? 200'000 : 8;
        const Buffer message = pattern(size, round + tag);
        Buffer buffer(size);
        ASSERT_OK(ends[side].receive(peers[side], tag, buffer, {.quiet = true, .counter = &ended}));
        std::this_thread::sleep_for(1us * (random() % 200));
        ASSERT_OK(ends[side].send(peers[side], tag, message,
                                  {.level = Level::delivered, .quiet = true, .counter = &ended}));
        const auto start = Clock::now();
        ASSERT_OK(ends[side].wait(ended, 2 * (round + 1), patience));
        ASSERT_LT(Clock::now() - start, patience / 2);
        ASSERT_TRUE(same(buffer, message));
      }
    });
  }
}

TEST_P(Threads, AWaitIsEndedByAnotherThreadsInterruptOrClose) {
  Endpoint endpoint = open_with({.thread_safe = true});
  const Counter counter;
  for (const Errc expected : {Errc::cancelled, Errc::closed}) {
    const std::jthread other([&] {
      std::this_thread::sleep_for(30ms);
      expected == Errc::cancelled ? endpoint.interrupt() : (void)endpoint.close();
    });
    EXPECT_EQ(endpoint.wait(counter, 1, patience), expected);
  }
}

TEST_P(Threads, TheDescriptorIsReadableWhenAndOnlyWhenThereIsNews) {
  Node& node = open();
  Node& sender = open();
  const Peer peer = sender.add_peer(node.address()).value();
  pollfd ready{node.descriptor().value(), POLLIN, 0};
  for (int round = 0; round < 200; ++round) {
    Op received;
    ASSERT_OK(node.receive(any_peer, 1, MutableBytes(), {.context = &received}));
    while (!node.arm()) node.turn();
    ASSERT_EQ(::poll(&ready, 1, round % 20 == 0 ? 5 : 0), 0);
    ASSERT_OK(sender.inject(peer, 1, {}));
    ASSERT_EQ(::poll(&ready, 1, patience / 1ms), 1);
    ASSERT_FALSE(node.arm());
    node.turn();
    ASSERT_TRUE(received.done());
  }
  while (!node.arm()) node.turn();
  node.interrupt();
  EXPECT_EQ(::poll(&ready, 1, 0), 1);
}

}  // namespace
}  // namespace sennit::test

#include <random>
#include <thread>

#include "support/child.hpp"

namespace sennit::test {
namespace {

class Waiting : public ProcessTest {};
ON_LINKS(Waiting, links_between_processes());

TEST_P(Waiting, SleepsUntilAMessageComes) {
  Child sender([&](const Line& line) {
    Node& node = open();
    const Peer peer = line.meet(node);
    ASSERT_OK(node.inject(peer, 0, {}));
    std::this_thread::sleep_for(1500ms);
    ASSERT_OK(node.inject(peer, 1, {}));
    line.await_signal();
  });
  Node& node = open();
  const Peer peer = sender.meet(node);
  Op received;
  ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &received}));
  until([&] { return node.probe(peer, 0).ok(); });
  const Duration before = cpu_time();
  node.turn(patience);
  EXPECT_TRUE(received.done());
  EXPECT_LT(cpu_time() - before, emulated() || GetParam().link == "ofi" ? 150ms : 15ms);
}

TEST_P(Waiting, MissesNoWakeUp) {
  const int rounds = emulated() ? 200 : 3000;
  // Each side pauses for about as long as the other spins before it sleeps.
  const auto side = [&](const Line& line, bool leads) {
    Node& node = open();
    const Peer peer = line.meet(node);
    std::minstd_rand random(leads ? 1 : 2);
    for (int round = 0; round < rounds; ++round) {
      Op received;
      ASSERT_OK(node.receive(peer, 1, MutableBytes(), {.context = &received}));
      for (const bool sending : {leads, !leads}) {
        if (sending) {
          for (const auto end = Clock::now() + 1us * (random() % 120); Clock::now() < end;) {
          }
          ASSERT_OK(node.inject(peer, 1, {}));
        } else {
          const auto start = Clock::now();
          node.turn(patience);
          ASSERT_TRUE(received.done());
          ASSERT_LT(Clock::now() - start, patience / 2);
        }
      }
    }
    EXPECT_TRUE(node.close().ok());
  };
  Child other([&](const Line& line) { side(line, false); });
  side(other, true);
  EXPECT_TRUE(other.succeeds());
}

TEST_P(Waiting, MissesNoInterrupt) {
  Node& node = open();
  std::atomic<int> round{-1};
  const std::jthread interrupter([&](const std::stop_token& stop) {
    for (int next = 0; !stop.stop_requested(); std::this_thread::yield()) {
      if (round != next) continue;
      // Around the moment at which the waiter stops spinning.
      for (const auto end = Clock::now() + 40us + 10ns * (next++ * 7 % 4000); Clock::now() < end;) {
      }
      node.interrupt();
    }
  });
  const Counter counter;
  while (++round < 5000) {
    const auto start = Clock::now();
    ASSERT_EQ(node.wait(counter, 1, patience), Errc::cancelled);
    ASSERT_LT(Clock::now() - start, patience / 2);
  }
}

TEST_P(Waiting, EndsAtItsTimeoutOrWhenInterrupted) {
  Node& node = open();
  std::array<Completion, 1> scratch;
  const auto start = Clock::now();
  EXPECT_TRUE(node.wait(scratch, 30ms).empty());
  EXPECT_GE(Clock::now() - start, 30ms);

  const std::jthread interrupter([&] {
    std::this_thread::sleep_for(30ms);
    node.interrupt();
  });
  const Counter counter;
  EXPECT_EQ(node.wait(counter, 1, patience), Errc::cancelled);
}

}  // namespace
}  // namespace sennit::test

// Many peers and many processes. What they cost in time is in bench/scale.

#include <sched.h>
#include <sys/resource.h>

#include <fstream>
#include <random>
#include <thread>

#include "support/job.hpp"

namespace sennit::test {
namespace {

/// The bytes of the shared files with this name that are mapped here.
std::size_t mapped_bytes(std::string_view name) {
  std::map<std::uint64_t, std::size_t> files;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::size_t start = 0;
    std::size_t end = 0;
    std::uint64_t inode = 0;
    if (line.find(name) != std::string::npos &&
        std::sscanf(line.c_str(), "%zx-%zx %*s %*s %*s %lu", &start, &end, &inode) == 3)
      files[inode] = std::max(files[inode], end - start);
  }
  std::size_t total = 0;
  for (const auto& [inode, size] : files) total += size;
  return total;
}

class Scale : public ProcessTest {};
ON_LINKS(Scale, links_named({"shm", "tcp"}));

TEST_P(Scale, AMillionKnownPeersTakeUnder64MegabytesAndNoConnection) {
  Node& node = open();
  const Buffer addresses = made_up_addresses(node.address(), 1'000'000);
  const auto before = std::pair(heap_bytes(), entries_of("/proc/self/fd"));
  for (Bytes rest = addresses; !rest.empty(); rest = rest.subspan(Address::size))
    (void)node.add_peer(Address::from_bytes(rest.first(Address::size)).value()).value();
  run_for(50ms);
  EXPECT_EQ(entries_of("/proc/self/fd"), before.second);
  Node& other = open();
  ASSERT_OK(node.inject(node.add_peer(other.address()).value(), 1, {}));
  until([&] { return other.probe(any_peer, 1).ok(); });
  EXPECT_LT(heap_bytes(), before.first + 64'000'000);
  EXPECT_TRUE(node.close().ok());
}

TEST_P(Scale, SixtyFourProcessesDoAnAllToAllAndExitWithNoBarrier) {
  constexpr std::size_t size = 64;
  const auto start = Clock::now();
  Job job(size, GetParam().settings, [](Rank& rank) {
    for (const std::size_t bytes : {8, 12'000, 100'000}) rank.all_to_all(bytes);
    rank.line.write(bytes_of(std::array{mapped_bytes("sennit-ring"), mapped_bytes("sennit-bounce")}));
    rank.sleep_until([&] { return rank.line.readable(); });
    rank.all_to_all(1000);
    EXPECT_TRUE(rank.node.close().ok());
  });
  // A ring is mapped by two ranks, and a depot by up to all.
  std::size_t rings = 0;
  std::size_t depots = 0;
  for (const Child& rank : job.ranks) {
    std::array<std::size_t, 2> mapped{};
    rank.read(room_of(mapped));
    rings += mapped[0] / 2;
    depots = std::max(depots, mapped[1]);
  }
  for (const Child& rank : job.ranks) rank.signal();
  EXPECT_TRUE(job.succeeds());
  std::cout << (rings + depots) / size / 1024 << " KiB of shared memory for each rank; "
            << (Clock::now() - start) / 1ms << " ms\n";
  EXPECT_LT((rings + depots) / size, 4U << 20);
  EXPECT_EQ(rings > 0, GetParam().link == "shm");
}

TEST_P(Scale, OneServerHoldsThousandsOfClientsAtOnce) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::size_t each = sanitized ? 64 : 500;
  constexpr std::size_t processes = 4;
  if (files.rlim_max < 4 * processes * each) GTEST_SKIP() << "`ulimit -Hn` is too low";
  Job job(1 + processes, GetParam().settings, [&](Rank& rank) {
    if (rank.number == 0) {
      std::vector<Ticket> waiting;
      ASSERT_OK(rank.node.set_handler({}, [&](ActiveMessage& call) {
        call.deferred = true;
        waiting.push_back(call.ticket);
      }));
      rank.sleep_until([&] { return waiting.size() == processes * each; });
      for (const Ticket ticket : waiting) EXPECT_OK(rank.node.reply(ticket, Bytes()));
      EXPECT_TRUE(rank.node.close().ok());
      return;
    }
    const Address server = rank.node.address_of(rank.peers[0]).value();
    Op calls;
    for (std::size_t i = 0; i < each; ++i) {
      Node& client = rank.add(GetParam().settings);
      ASSERT_OK(client.call(client.add_peer(server).value(), {}, Bytes(), {}, {.context = &calls}));
    }
    rank.sleep_until([&] { return calls.completions.size() == each; });
    for (const Completion& done : calls.completions) EXPECT_OK(done.status);
  });
  EXPECT_TRUE(job.succeeds());
}

TEST_P(Scale, EightRanksOnOneCoreDoTenThousandBarriers) {
  const int core = sched_getcpu();
  Job job(8, GetParam().settings, [&](Rank& rank) {
    cpu_set_t cores{};
    CPU_SET(static_cast<std::size_t>(core), &cores);
    ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
    Counter received;
    for (std::uint64_t step = 0; step < (sanitized ? 3'000 : 30'000); ++step) {
      const Peer partner = rank.peers[rank.number ^ 1U << step % 3];
      ASSERT_OK(rank.node.receive(partner, step, MutableBytes(), {.quiet = true, .counter = &received}));
      ASSERT_OK(rank.node.inject(partner, step, {}));
      rank.until([&] { return received.succeeded > step; });
    }
  });
  EXPECT_TRUE(job.succeeds());
}

TEST_P(Scale, RanksCloseInAnyOrderWhileTheOthersMakeNoCalls) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    Job job(3 + seed, GetParam().settings, [](Rank& rank) {
      rank.all_to_all(100);
      for (const Peer peer : rank.peers) ASSERT_OK(rank.node.inject(peer, 2, pattern(100)));
      rank.line.signal();
      rank.line.await_signal();
      for (const auto& [peer, reason] : rank.node.close(forever).unconfirmed)
        EXPECT_EQ(reason, Errc::peer_closed);
    });
    std::vector<Child*> order;
    for (Child& rank : job.ranks) order.emplace_back(&rank)->await_signal();
    std::shuffle(order.begin(), order.end(), std::mt19937(seed));
    for (Child* rank : order) {
      rank->signal();
      ASSERT_TRUE(rank->succeeds());
    }
  }
}

TEST_P(Scale, ProcessesRegroupWithFreshEndpoints) {
  Job job(3, GetParam().settings, [](Rank& rank) {
    if (rank.number < 2) {
      Node own(GetParam().settings);
      const Peer partner = rank.peers[1 - rank.number];
      ASSERT_OK(own.inject(own.add_peer(rank.node.address_of(partner).value()).value(), 1, {}));
      EXPECT_TRUE(own.close().ok());
    }
    // That message came from another peer, so it matches none of these receives.
    rank.all_to_all(100);
    rank.sleep_until([&] { return rank.number == 2 || rank.node.probe(any_peer, 1).ok(); });
  });
  EXPECT_TRUE(job.succeeds());
}

}  // namespace
}  // namespace sennit::test

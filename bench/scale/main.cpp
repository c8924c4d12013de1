// How time and memory grow with peers, queue depth and message size. All endpoints are in one thread, so each
// figure is the work of both sides. SENNIT_LINKS picks the link.

#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <sennit/sennit.hpp>

namespace {

using namespace sennit;
using Clock = std::chrono::steady_clock;

constexpr std::size_t million = 1'000'000;

struct Cost {
  double milliseconds;
  double megabytes;  ///< Of heap, at the fullest moment that was noted.
};

class Meter {
 public:
  void note_memory() { peak_ = std::max(peak_, heap()); }
  [[nodiscard]] Cost read() const {
    return {std::chrono::duration<double, std::milli>(Clock::now() - start_).count(),
            static_cast<double>(peak_ - base_) / 1e6};
  }

 private:
  static std::size_t heap() {
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 now = mallinfo2();
    return now.uordblks + now.hblkhd;
#else
    const struct mallinfo now = mallinfo();
    return std::size_t{static_cast<unsigned>(now.uordblks)} + static_cast<unsigned>(now.hblkhd);
#endif
  }

  std::size_t base_ = heap();
  std::size_t peak_ = base_;
  Clock::time_point start_ = Clock::now();
};

Duration thread_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
}

/// A hub, and peers that it has talked to.
struct Star {
  explicit Star(std::size_t size) {
    for (std::size_t i = 0; i < size; ++i)
      peers.push_back(hub.add_peer(spokes.emplace_back(Endpoint::open().value()).address()).value());
    exchange({}, {});
  }

  /// Makes progress until `count` more operations have succeeded.
  void finish(std::size_t count, Endpoint& spoke) {
    std::array<Completion, 64> scratch;
    while (count > 0) {
      for (Endpoint* endpoint : {&hub, &spoke}) {
        for (const Completion& done : endpoint->poll(scratch)) Status(done.status).check(), --count;
      }
    }
  }

  /// A message to each peer, and an ack from it.
  void exchange(Bytes message, MutableBytes buffer) {
    Counter ended;
    for (const Peer peer : peers)
      hub.send(peer, 0, message, {.level = Level::delivered, .quiet = true, .counter = &ended}).check();
    for (bool first = true; ended.succeeded < 2 * peers.size(); first = false) {
      const Duration start = thread_time();
      for (Endpoint& spoke : spokes) {
        if (first) spoke.receive(any_peer, 0, buffer, {.quiet = true, .counter = &ended}).check();
        for (int twice = 0; twice < 2; ++twice) spoke.poll({});  // The second sends the ack.
      }
      spokes_time += thread_time() - start;
      hub.poll({});
      if (ended.failed > 0) throw std::runtime_error("an exchange failed");
    }
  }

  /// A message to each peer, and one back. Acks would wake a thread in each peer, and those would crowd the
  /// hub's core as peers on other hosts do not.
  void ping() {
    Counter ended;
    for (const Peer peer : peers) {
      hub.receive(peer, 0, MutableBytes(), {.quiet = true, .counter = &ended}).check();
      hub.inject(peer, 0, {}).check();
    }
    const Duration start = thread_time();
    for (Endpoint& spoke : spokes) {
      std::array<Completion, 1> got;
      spoke.receive(any_peer, 0, MutableBytes()).check();
      while (spoke.poll(got).empty()) continue;
      spoke.inject(got[0].peer, 0, {}).check();
    }
    spokes_time += thread_time() - start;
    hub.wait(ended, peers.size()).check();
    if (ended.failed > 0) throw std::runtime_error("a round trip failed");
  }

  /// Of endpoints that do not exist, 16 to a host.
  void add_addresses(std::size_t count) {
    std::array<std::byte, Address::size> bytes{};
    std::ranges::copy(hub.address().bytes(), bytes.begin());
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::array place_and_incarnation{i / 16, i * 0x9e3779b97f4a7c15 + 1};
      std::memcpy(&bytes[8], place_and_incarnation.data(), sizeof place_and_incarnation);
      (void)hub.add_peer(Address::from_bytes(bytes).value()).value();
    }
  }

  Endpoint hub = Endpoint::open().value();
  std::list<Endpoint> spokes;
  std::vector<Peer> peers;
  Duration spokes_time{};
};

template <typename Work>
Cost measure(Work work) {
  Meter meter;
  work();
  meter.note_memory();
  return meter.read();
}

Cost adding(std::size_t addresses) {
  Star star(0);
  return measure([&] { star.add_addresses(addresses); });
}

Cost messages_among(std::size_t addresses) {
  Star star(1);
  star.add_addresses(addresses);
  return measure([&] {
    for (int i = 0; i < 50'000; ++i) star.exchange({}, {});
  });
}

Cost closing(std::size_t peers) {
  Star star(peers);
  return measure([&] { (void)star.hub.close(); });
}

/// Adding addresses empties the caches, so those that the hub does not get go to a bystander.
Cost closing_among(std::size_t addresses) {
  Star star(25);
  Star bystander(0);
  bystander.add_addresses(million - addresses);
  star.add_addresses(addresses);
  return measure([&] { (void)star.hub.close(); });
}

Cost meeting(std::size_t peers) {
  Meter meter;
  const Star star(peers);
  meter.note_memory();
  return meter.read();
}

/// The hub's time alone.
Cost messages_to_each(std::size_t peers) {
  Star star(peers);
  const Duration start = thread_time() - star.spokes_time;
  for (int i = 0; i < 100; ++i) star.ping();
  return {std::chrono::duration<double, std::milli>(thread_time() - star.spokes_time - start).count(), 0};
}

/// Matched in reverse. Either the receives wait, or the messages do.
Cost queueing(std::size_t depth, bool receives_first) {
  Star star(1);
  Endpoint& spoke = star.spokes.front();
  Meter meter;
  const auto receive = [&](std::size_t tag) { spoke.receive(any_peer, tag, MutableBytes()).check(); };
  for (std::size_t tag = depth; receives_first && tag > 0; --tag) receive(tag);
  for (std::size_t tag = 1; tag <= depth; ++tag)
    star.hub.send(star.peers[0], tag, Bytes(), {.level = Level::delivered, .quiet = tag < depth}).check();
  meter.note_memory();
  star.finish(receives_first ? depth + 1 : 1, spoke);
  meter.note_memory();
  for (std::size_t tag = depth; !receives_first && tag > 0; --tag) receive(tag);
  star.finish(receives_first ? 0 : depth, spoke);
  return meter.read();
}

Cost moving(std::size_t size) {
  Star star(1);
  const std::vector message(size, std::byte{1});
  std::vector<std::byte> buffer(size);
  return measure([&] { star.exchange(message, buffer); });
}

/// Each figure is the best of five.
template <typename Run>
void row(std::string_view what, std::size_t small, std::size_t large, Run run) {
  std::array<Cost, 2> best{{{1e9, 0}, {1e9, 0}}};
  for (int round = 0; round < 5; ++round) {
    for (const std::size_t i : {0U, 1U}) {
      const Cost cost = run(i == 0 ? small : large);
      if (cost.milliseconds < best[i].milliseconds) best[i] = cost;
    }
  }
  fmt::print("| {} | {} | {} | {:.3g} | {:.3g} | {:.2f} | {:.2f} |\n", what, small, large,
             best[0].milliseconds, best[1].milliseconds, best[0].megabytes, best[1].megabytes);
}

}  // namespace

int main() try {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  fmt::print("| Work | N | Larger N | ms | ms, larger | MB | MB, larger |\n|---|---|---|---|---|---|---|\n");
  row("Add N addresses", million / 10, million, adding);
  row("50,000 round trips, with N addresses known", 0, million, messages_among);
  row("Close with 25 peers, and N addresses known", 0, million, closing_among);
  row("Close with N peers", 25, 256, closing);
  row("Open and meet N peers", 25, 256, meeting);
  row("The hub's part of 100 round trips with each of N peers", 25, 256, messages_to_each);
  row("N receives, matched in reverse", 1'600, 16'000, [](std::size_t n) { return queueing(n, true); });
  row("N unexpected messages, matched in reverse", 1'600, 16'000,
      [](std::size_t n) { return queueing(n, false); });
  row("A message of N bytes", 100'000'000, 1'000'000'000, moving);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

// Peers that are killed or stopped at random moments, amid every kind of operation.

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "support/job.hpp"
#include "support/network.hpp"

namespace sennit::test {
namespace {

constexpr std::size_t large = 200'000;
constexpr std::uint64_t unit = 1;
constexpr Key exposed{1};
constexpr Key allocated{2};
constexpr Key table{3};

/// Serves every kind of operation, and sends all the while.
void serve(const Line& line, const Settings& settings) {
  Node node(settings);
  std::uint64_t word = 0;
  Buffer contents = pattern(large);
  Buffer buffer(large);
  (void)node.expose(room_of(word), {.key = exposed}).value();
  (void)node.allocate(sizeof word, {.key = allocated}).value();
  (void)node.expose(contents, {.key = table}).value();
  node.set_handler({}, [&](ActiveMessage& call) { (void)node.reply(call.ticket, call.bytes); }).check();
  const Peer peer = line.meet(node);
  Counter sent;
  Counter received;
  for (std::uint64_t sends = 0, receives = 0;; node.turn(1ms)) {
    if (sent.succeeded == sends &&
        node.send(peer, 1, Bytes(contents).first(sends % 2 == 0 ? 8 : large), {.counter = &sent}))
      ++sends;
    if (received.succeeded == receives && node.receive(peer, 1, buffer, {.counter = &received})) ++receives;
  }
}

/// Keeps one operation of each kind going to a peer, and checks every success.
class Traffic {
 public:
  Traffic(Node& node, Peer peer) : node_(node), peer_(peer) {}

  /// Returns whether any kind has yet to fail.
  bool advance() {
    for (std::size_t kind = 0; kind < lanes_.size(); ++kind) {
      Lane& lane = lanes_[kind];
      if (lane.op.done()) finish(kind, std::exchange(lane.op, {}).completions.at(0));
      if (lane.busy || lane.failure != Errc::ok) continue;
      const Status posted = post(kind);
      lane.busy = posted.ok();
      if (posted != Errc::busy) lane.failure = posted.code();
    }
    return std::ranges::count(lanes_, Errc::ok, &Lane::failure) > 0;
  }
  [[nodiscard]] bool all_ended_as(Errc status) const {
    return std::ranges::count(lanes_, status, &Lane::failure) == std::ssize(lanes_);
  }
  /// Of the kind that has had fewest, the watch apart.
  [[nodiscard]] std::uint64_t successes() const {
    return std::ranges::min_element(lanes_.begin(), lanes_.end() - 1, {}, &Lane::successes)->successes;
  }

 private:
  struct Lane {
    Op op;
    Buffer buffer = Buffer(large);
    std::uint64_t successes = 0;
    bool busy = false;
    Errc failure = Errc::ok;
  };

  Status post(std::size_t kind) {
    Lane& lane = lanes_[kind];
    const Bytes bytes = Bytes(contents_).first(lane.successes % 2 == 0 ? 8 : large);
    const MutableBytes room = MutableBytes(lane.buffer).first(kind < 2 ? 8 : bytes.size());
    std::ranges::fill(room, std::byte{0xff});
    switch (kind) {
      case 0:
      case 1:
        return node_.fetch_atomic(peer_, {kind == 0 ? exposed : allocated},
                                  {AtomicOp::sum, AtomicType::uint64, bytes_of(unit)}, room,
                                  {.context = &lane.op});
      case 2: return node_.get(peer_, {table}, room, {.context = &lane.op});
      case 3: return node_.receive(peer_, 1, room, {.context = &lane.op});
      case 4: return node_.call(peer_, {}, bytes, room, {.context = &lane.op});
      case 5: return node_.put(peer_, {table}, bytes, {.context = &lane.op});
      case 6: return node_.send(peer_, 1, bytes, {.context = &lane.op, .level = Level::delivered});
      case 7: return node_.flush(peer_, {.context = &lane.op, .level = Level::delivered});
      default: return node_.watch(peer_, &lane.op);
    }
  }

  void finish(std::size_t kind, const Completion& done) {
    Lane& lane = lanes_[kind];
    lane.busy = false;
    lane.failure = done.status;
    if (done.status != Errc::ok) return;
    const Bytes expected =
        kind < 2 ? bytes_of(lane.successes) : Bytes(contents_).first(lane.successes % 2 == 0 ? 8 : large);
    EXPECT_TRUE(kind > 4 || same(Bytes(lane.buffer).first(done.size), expected)) << "kind " << kind;
    ++lane.successes;
  }

  Node& node_;
  Peer peer_;
  Buffer contents_ = pattern(large);
  std::array<Lane, 9> lanes_;
};

class Kills : public ProcessTest {
 protected:
  /// A node with traffic to a victim and to a bystander.
  struct Scene : Nodes {
    explicit Scene(const Settings& settings)
        : victim([&](const Line& line) { serve(line, settings); }),
          bystander([&](const Line& line) { serve(line, settings); }),
          node(add(settings, {{"SENNIT_LOG", "off"}})),
          doomed(node, victim.meet(node)),
          spared(node, bystander.meet(node)) {}
    ~Scene() { (void)node.close(Duration::zero()); }

    void work_until(const std::function<bool(bool)>& done) {
      until([&] { return spared.advance(), done(doomed.advance()) || (node.turn(1ms), false); });
    }
    void expect_progress(const Traffic& traffic) {
      work_until([&, goal = traffic.successes() + 2](bool) {
        return traffic.successes() >= goal || !traffic.all_ended_as(Errc::ok);
      });
      EXPECT_TRUE(traffic.all_ended_as(Errc::ok));
    }

    Child victim;
    Child bystander;
    Node& node;
    Traffic doomed;
    Traffic spared;
  };

  static void kill_often(unsigned runs, Duration limit) {
    const std::ptrdiff_t descriptors = entries_of("/proc/self/fd");
    Duration worst{};
    for (unsigned run = 1; run <= runs && !HasFailure(); ++run) {
      SCOPED_TRACE(testing::Message() << "run " << run);
      Scene scene(GetParam().settings);
      std::mt19937 random(run);
      const auto moment = Clock::now() + Duration(random() % (run % 3 == 0 ? 500'000 : 10'000'000));
      scene.work_until([&](bool) { return Clock::now() >= moment; });
      const auto killed = Clock::now();
      kill(scene.victim.pid(), SIGKILL);
      scene.work_until([](bool going) { return !going; });
      worst = std::max<Duration>(worst, Clock::now() - killed);
      EXPECT_TRUE(scene.doomed.all_ended_as(Errc::peer_died));
      scene.expect_progress(scene.spared);
    }
    std::cout << "the slowest of " << runs << " runs took " << worst / 1us << " us\n";
    EXPECT_LT(worst, limit);
    EXPECT_EQ(entries_of("/proc/self/fd"), descriptors);
  }

  static void stop_for(Duration span) {
    Scene scene(GetParam().settings);
    scene.expect_progress(scene.doomed);
    scene.victim.stop();
    for (const auto end = Clock::now() + span; Clock::now() < end; scene.node.turn(100ms))
      scene.expect_progress(scene.spared);
    scene.victim.resume();
    scene.expect_progress(scene.doomed);
  }
};
class FullKills : public Kills {};
ON_LINKS(Kills, links_between_processes());
ON_LINKS(FullKills, links_between_processes());

TEST_P(Kills, FailEveryOperationThatNamesThePeerAndGiveNoWrongValue) { kill_often(20, patience); }
TEST_P(Kills, AStopIsNoError) { stop_for(300ms); }

TEST_P(FullKills, AreReportedWithin100Milliseconds) {
  sanitized || GetParam().link == "ofi" ? kill_often(100, patience) : kill_often(500, 100ms);
}

TEST_P(FullKills, AStopOfAMinuteIsNoError) {
  if (sanitized || GetParam().name != GetParam().link) GTEST_SKIP() << "once for each link is enough";
  stop_for(61s);
}

TEST_P(Kills, OfAWholeJobLeaveNothingBehind) {
  if (GetParam().link != "shm" && GetParam().link != "tcp")
    GTEST_SKIP() << "these runs end before it has opened";
  on_own_host([&] {
    std::mt19937 random(1);
    for (int run = 0; run < 100; ++run) {
      const Job job(3, GetParam().settings, [](Rank& rank) {
        close(STDOUT_FILENO);  // The survivors' complaints are expected.
        (void)rank.node.allocate(4096).value();
        for (;;) rank.all_to_all(large);
      });
      std::this_thread::sleep_for(Duration(random() % 3'000'000));
    }
    EXPECT_EQ(entries_of("/dev/shm") + entries_of("/tmp"), 0);
    std::ifstream sockets("/proc/self/net/unix");
    EXPECT_EQ(std::string(std::istreambuf_iterator(sockets), {}).find("sennit"), std::string::npos);
  });
}

}  // namespace
}  // namespace sennit::test

#include <gmock/gmock.h>
#include <unistd.h>

#include "support/child.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

class Snapshots : public PairTest {};
ON_LINKS(Snapshots, links_between_processes());

TEST_P(Snapshots, CountTheTrafficWithEachPeer) {
  for (const std::size_t size : {0UL, 8UL, 1000UL, 3UL << 20}) {
    const Buffer message = pattern(size);
    Buffer buffer(size);
    Op sent;
    Op received;
    ASSERT_OK(b.receive(to_a, 1, buffer, {.context = &received}));
    ASSERT_OK(a.send(to_b, 1, message, {.context = &sent}));
    until([&] { return sent.done() && received.done(); });
  }
  const PeerState out = a.snapshot()->peers.at(0);
  const PeerState in = b.snapshot()->peers.at(0);
  EXPECT_EQ(out.link, GetParam().link);
  EXPECT_EQ(std::tuple(out.messages_sent, out.bytes_sent, out.bytes_received),
            std::tuple(4U, 1008U + (3 << 20), 0U));
  EXPECT_EQ(std::tuple(in.messages_received, in.bytes_received), std::tuple(4U, out.bytes_sent));
}

TEST_P(Snapshots, SayWhatWaitsForWhat) {
  const Buffer large = pattern(8 << 20);
  Buffer buffer(8);
  for (int i = 0; i < 3; ++i) ASSERT_OK(b.receive(any_peer, 0x70, buffer, {.ignore = 0xf, .quiet = true}));
  Op sent;
  ASSERT_OK(a.send(to_b, 0x99, large, {.context = &sent}));
  until([&] { return b.probe(to_a, 0x99).ok(); });

  const Snapshot receiver = b.snapshot().value();
  ASSERT_EQ(receiver.receives.listed.size(), 1U);
  const Pending& posted = receiver.receives.listed[0];
  EXPECT_EQ(std::tuple(posted.peer, posted.tag.value(), posted.ignore, posted.size, posted.count),
            std::tuple(any_peer, 0x70U, 0xfU, 8U, 3U));
  const Pending& held = receiver.unmatched.listed.at(0);
  EXPECT_EQ(std::tuple(held.peer, held.tag.value(), held.size), std::tuple(to_a, 0x99U, large.size()));
  EXPECT_THAT(a.snapshot()->sends.listed.at(0).waits_for, HasSubstr("post a receive"));

  ASSERT_OK(b.discard(b.claim(to_a, 0x99).value()));
  await(sent);
  EXPECT_EQ(a.snapshot()->sends.total, 0U);
  EXPECT_EQ(b.snapshot()->unmatched.total, 0U);
  EXPECT_TRUE(b.close().ok());
  EXPECT_EQ(b.snapshot().status(), Errc::closed);
  b.turn();
  b.strays.clear();
}

TEST_P(Snapshots, StillListAPeerThatHasGone) {
  connect();
  Op gone;
  ASSERT_OK(a.watch(to_b, &gone));
  EXPECT_TRUE(b.close().ok());
  await(gone);
  run_for(20ms);
  const std::vector<PeerState> peers = a.snapshot()->peers;
  ASSERT_EQ(peers.size(), 1U);
  EXPECT_EQ(peers[0].fate, Errc::peer_closed);
  EXPECT_GT(peers[0].messages_sent, 0U);
}

TEST(Snapshot, ListsABoundedPartOfALongQueue) {
  Node node;
  for (std::uint64_t tag = 0; tag < 3 * max_listed; ++tag)
    ASSERT_OK(node.receive(any_peer, tag, MutableBytes()));
  const Snapshot snapshot = node.snapshot().value();
  EXPECT_EQ(snapshot.receives.listed.size(), max_listed);
  EXPECT_EQ(snapshot.receives.total, 3 * max_listed);
  EXPECT_THAT(snapshot.to_string(), HasSubstr("and 2048 more"));
}

TEST(Snapshot, ShowsASendThatHasRunOutOfCredit) {
  Nodes nodes;
  Node& sender = nodes.add();
  const Peer peer = sender.add_peer(nodes.add().address()).value();
  const Buffer message = pattern(1000);
  nodes.until([&] {
    // Many at a time, as a snapshot lists every message that waits.
    for (int i = 0; i < 500; ++i) (void)sender.send(peer, 1, message, {.quiet = true});
    return sender.snapshot()->peers.at(0).stalls > 0;
  });
  EXPECT_THAT(sender.snapshot()->to_string(), HasSubstr("credit"));
  (void)sender.close(0s);
}

TEST(Snapshot, IsLoggedAtCloseOnRequest) {
  std::string log;
  Node node(EndpointOptions{.settings = {{"SENNIT_REPORT", "on"}},
                            .log = [&](LogLevel, std::string_view line) { log += line; }});
  ASSERT_OK(node.receive(any_peer, 0xbeef, MutableBytes()));
  EXPECT_TRUE(node.close().ok());
  EXPECT_THAT(log, HasSubstr("0xbeef"));
}

/// Posts receives, and then sleeps in a wait until it is killed.
void hang(const Line& line, const Settings& settings, std::uint64_t receives) {
  Node node(settings);
  for (std::uint64_t tag = 0; tag < receives; ++tag) ASSERT_OK(node.receive(any_peer, tag, MutableBytes()));
  line.signal();
  node.turn(patience);
}

TEST(Inspect, ReadsTheSnapshotOfAProcessThatWaits) {
  Child child([](const Line& line) { hang(line, {}, 2000); });
  child.await_signal();
  const Snapshot snapshot = inspect(child.pid(), patience).value().at(0).value();
  EXPECT_EQ(snapshot.receives.total, 2000U);
  EXPECT_EQ(snapshot.receives.listed.at(7).tag.value(), 7U);

  child.stop();
  EXPECT_EQ(inspect(child.pid(), 20ms).value().at(0).status(), Errc::timed_out);
  child.resume();
  EXPECT_TRUE(inspect(child.pid(), patience).value().at(0).ok());
}

TEST(Inspect, CanBeSwitchedOff) {
  Child child([](const Line& line) { hang(line, {{"SENNIT_INSPECT", "off"}}, 1); });
  child.await_signal();
  EXPECT_EQ(inspect(child.pid()).status(), Errc::not_found);
}

TEST(Inspect, IsRefusedToAnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  Child owner([](const Line& line) { hang(line, {}, 1); });
  owner.await_signal();
  Child other([&](const Line&) {
    ASSERT_EQ(setuid(65534), 0);
    EXPECT_EQ(inspect(owner.pid()).status(), Errc::access_denied);
  });
  EXPECT_TRUE(other.succeeds());
}

}  // namespace
}  // namespace sennit::test

// The simulator has every algorithm and every moment of failure. These have the real links, and the API's
// rules.

#include <gmock/gmock.h>

#include <numeric>

#include "support/child.hpp"

namespace sennit::test {
namespace {

using Which = Collective::Kind;
using Words = std::vector<std::uint64_t>;

Collective sum_of(Words& words) {
  const MutableBytes bytes = std::as_writable_bytes(std::span(words));
  return {.kind = Which::all_reduce,
          .source = bytes,
          .result = bytes,
          .reduction = {ReduceOp::sum, DataType::uint64}};
}

class Collectives : public ProcessTest {
 protected:
  struct Member {
    Node& node;
    std::vector<Peer> peers{};
    Group group{};
  };

  void form(std::size_t count) {
    while (members.size() < count) members.push_back({open({{"SENNIT_LOG", "off"}})});
    for (Member& each : members) {
      for (const Member& other : members)
        each.peers.push_back(each.node.add_peer(other.node.address()).value());
      each.group = each.node.create_group(each.peers, 1).value();
    }
  }

  /// Has the first few members do a collective, and returns how each ended.
  std::vector<Completion> all_do(std::size_t count, const std::function<Collective(std::size_t)>& what) {
    std::vector<Op> ops(count);
    for (std::size_t i = 0; i < count; ++i) {
      const Status posted = members[i].node.collective(members[i].group, what(i), {.context = &ops[i]});
      if (!posted) ops[i].completions.push_back({.status = posted.code()});
    }
    std::vector<Completion> ends(count);
    for (std::size_t i = 0; i < count; ++i) ends[i] = await(ops[i]);
    return ends;
  }

  void expect_sums(std::size_t count, std::size_t length) {
    std::vector<Words> words(count, Words(length));
    for (std::size_t i = 0; i < count; ++i) std::iota(words[i].begin(), words[i].end(), i);
    for (const Completion& done : all_do(count, [&](std::size_t i) { return sum_of(words[i]); })) {
      EXPECT_OK(done.status);
      EXPECT_EQ(done.operation, Operation::collective);
    }
    Words expected(length);
    for (std::size_t at = 0; at < length; ++at) expected[at] = count * at + count * (count - 1) / 2;
    for (const Words& each : words) EXPECT_TRUE(each == expected) << length;
  }

  std::vector<Member> members;
};
ON_LINKS(Collectives, links_between_processes());

TEST_P(Collectives, AnAllReduceIsRightAtEverySizeAndPassesTheProgramsReceivesBy) {
  form(3);
  Op wildcard;
  ASSERT_OK(members[0].node.receive(any_peer, 0, MutableBytes(), {.context = &wildcard, .ignore = ~0ULL}));
  for (const std::size_t length : {0, 1, 1, 300, 3001, 300'001}) expect_sums(3, length);
  EXPECT_FALSE(wildcard.done());
  ASSERT_OK(members[0].node.cancel(&wildcard));
  await(wildcard);
}

TEST_P(Collectives, ShortOnesGiveTheSameBitsHoweverManyHaveGoneBeforeAndFailIfAMemberGoes) {
  form(5);
  // The sum depends on the order of its terms.
  const std::array<float, 5> terms{1e8F, 3, -1e8F, 0.7F, 5.3F};
  std::array<float, 5> sums{};
  const auto sum = [&](std::size_t i) {
    return Collective{.kind = Which::all_reduce,
                      .source = bytes_of(terms[i]),
                      .result = room_of(sums[i]),
                      .reduction = {ReduceOp::sum, DataType::float32}};
  };
  all_do(5, sum);
  const float first = std::exchange(sums, {})[0];
  for (int round = 0; round < 50; ++round) {
    for (const Completion& done : all_do(5, sum)) ASSERT_OK(done.status);
    ASSERT_THAT(std::exchange(sums, {}), testing::Each(first)) << round;
  }
  const auto messages = [&] { return members[1].node.snapshot().value().peers.at(0).messages_sent; };
  const std::uint64_t before = messages();
  all_do(5, sum);
  EXPECT_EQ(messages() == before, GetParam().link == "shm");

  members[4].node.abort();
  for (const Completion& done : all_do(4, sum)) EXPECT_EQ(done.status, Errc::peer_died);
}

TEST_P(Collectives, ADeathEndsOneAtEverySurvivorAndShrinkLeavesTheMemberOut) {
  Child victim([this](const Line& line) {
    line.write(open().address().bytes());
    line.await_signal();
  });
  std::array<std::byte, Address::size> address{};
  victim.read(address);
  form(3);
  for (Member& each : members) {
    each.peers.push_back(each.node.add_peer(Address::from_bytes(address).value()).value());
    each.group = each.node.create_group(each.peers, 2).value();
  }
  victim.kill();
  const std::vector<Completion> ends = all_do(3, [](std::size_t) { return Collective(); });
  std::array<Op, 3> shrinks;
  std::array<std::uint64_t, 3> flags{1, 2, 8};
  for (std::size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(ends[i].status, Errc::peer_died);
    EXPECT_THAT(members[i].node.collective(members[i].group, {}).message(), testing::HasSubstr("broken"));
    members[i].group =
        members[i].node.shrink(members[i].group, 3, {.context = &shrinks[i]}, &flags[i]).value();
  }
  EXPECT_EQ(ends[0].peer, members[0].peers[3]);
  for (std::size_t i = 0; i < 3; ++i) {
    ASSERT_OK(await(shrinks[i]).status);
    members[i].peers.pop_back();
    EXPECT_EQ(members[i].node.members_of(members[i].group).value().peers, members[i].peers);
    EXPECT_EQ(flags[i], 11);
  }
  expect_sums(3, 5);
}

TEST_P(Collectives, ADeadlineBreaksTheGroupEvenAtAMemberThatIsLate) {
  form(3);
  std::array<Op, 2> ops;
  ASSERT_OK(members[0].node.collective(members[0].group, {}, {.context = &ops[0]}));
  ASSERT_OK(members[1].node.collective(members[1].group, {}, {.context = &ops[1], .timeout = 5ms}));
  EXPECT_EQ(await(ops[1]).status, Errc::timed_out);
  EXPECT_EQ(await(ops[0]).status, Errc::abandoned);
  for (const Completion& done : all_do(3, [](std::size_t) { return Collective(); }))
    EXPECT_EQ(done.status, Errc::abandoned);
  ASSERT_OK(members[0].node.destroy_group(members[0].group));
  EXPECT_THAT(members[0].node.create_group(members[0].peers, 1).status().message(),
              testing::HasSubstr("broke"));
}

TEST_P(Collectives, MembersThatPostDifferentOnesGetAnErrorAndNoResult) {
  form(2);
  std::array words{Words(3), Words(3)};
  const std::array<std::function<void(Collective&)>, 2> changes{
      [](Collective& it) { it.reduction.op = ReduceOp::max; },
      [](Collective& it) { it.source = it.result = it.result.first(8); }};
  for (std::size_t id = 0; id < changes.size(); ++id) {
    for (Member& each : members) each.group = each.node.create_group(each.peers, 5 + id).value();
    const auto what = [&](std::size_t i) {
      Collective sum = sum_of(words[i]);
      if (i == 1) changes[id](sum);
      return sum;
    };
    for (const Completion& done : all_do(2, what)) EXPECT_EQ(done.status, Errc::mismatch);
  }
}

TEST_P(Collectives, OneThatWaitsShowsInASnapshotAndCloseCancelsIt) {
  form(2);
  std::array<Op, 2> ops;
  ASSERT_OK(members[0].node.collective(members[0].group, {}, {.context = &ops[0]}));
  const Pending waiting = members[0].node.snapshot().value().receives.listed.at(0);
  EXPECT_EQ(waiting.operation, Operation::collective);
  EXPECT_EQ(waiting.peer, members[0].peers[1]);
  (void)members[0].node.close(0s);
  EXPECT_EQ(await(ops[0]).status, Errc::cancelled);
  EXPECT_EQ(members[0].node.collective(members[0].group, {}), Errc::closed);
}

TEST(CollectiveArguments, BadOnesAreRefusedWithTheirCause) {
  Node node;
  Node other;
  const Peer self = node.add_peer(node.address()).value();
  const Peer peer = node.add_peer(other.address()).value();
  const auto refusal = [&](std::vector<Peer> peers) {
    return std::string(node.create_group(peers, 1).status().message());
  };
  EXPECT_THAT(refusal({peer}), testing::HasSubstr("not among"));
  EXPECT_THAT(refusal({self, self}), testing::HasSubstr("twice"));
  EXPECT_THAT(refusal({self, Peer{99}}), testing::HasSubstr("add_peer"));
  const Group group = node.create_group(std::array{self, peer}, 1).value();
  EXPECT_THAT(refusal({self}), testing::HasSubstr("another group's"));

  Buffer bytes(24);
  const std::array<Block, 2> outside{{{0, 8}, {20, 8}}};
  const std::vector<std::pair<Collective, const char*>> bad{
      {{.kind = Which::broadcast, .root = 2}, "the root is 2"},
      {{.kind = Which::all_reduce, .reduction = {ReduceOp::bit_or, DataType::float32}}, "does not apply"},
      {{.kind = Which::all_reduce, .source = bytes}, "the result has 0"},
      {{.kind = Which::scan, .source = Bytes(bytes).first(9)}, "whole number"},
      {{.kind = Which::reduce_scatter, .source = bytes}, "equal blocks"},
      {{.kind = Which::all_gather, .source = bytes, .result = bytes}, "block has 12"},
      {{.kind = Which::gather, .result = bytes, .result_blocks = outside}, "not within"},
      {{.kind = Which::all_to_all, .varying = true}, "0 blocks"}};
  for (const auto& [what, cause] : bad)
    EXPECT_THAT(node.collective(group, what).message(), testing::HasSubstr(cause));
  EXPECT_OK(node.destroy_group(group));
  EXPECT_EQ(node.collective(group, {}), Errc::invalid_argument);
}

TEST_P(Collectives, AFlushDoesNotWaitForOne) {
  form(2);
  std::array<Words, 2> words{Words(1 << 20, 7), Words(1 << 20)};
  std::array<Op, 2> ops;
  const auto broadcast = [&](std::size_t i) {
    return members[i].node.collective(
        members[i].group, {.kind = Which::broadcast, .result = std::as_writable_bytes(std::span(words[i]))},
        {.context = &ops[i]});
  };
  ASSERT_OK(broadcast(0));
  Op flush;
  ASSERT_OK(members[0].node.flush(members[0].peers[1], {.context = &flush}));
  EXPECT_OK(await(flush).status);
  ASSERT_OK(broadcast(1));
  for (const Op& op : ops) EXPECT_OK(await(op).status);
  EXPECT_TRUE(words[1] == words[0]);
}

}  // namespace
}  // namespace sennit::test

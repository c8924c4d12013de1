// Prepared lists of ranges that move as one operation.

#include <numeric>
#include <random>

#include "support/child.hpp"

namespace sennit::test {
namespace {

/// Ranges of the given sizes that do not overlap, in one order here and in another there.
std::vector<Range> scattered(const std::vector<std::size_t>& sizes) {
  std::vector<Range> ranges(sizes.size());
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  for (const auto side : {&Range::local, &Range::remote}) {
    std::ranges::shuffle(order, random);
    std::uint64_t next = 0;
    for (const std::size_t i : order) {
      ranges[i].*side = next;
      ranges[i].size = sizes[i];
      next += sizes[i] + 3;
    }
  }
  return ranges;
}

std::vector<Range> pages(std::size_t count) { return scattered(std::vector<std::size_t>(count, 4096)); }

std::size_t room_for(const std::vector<Range>& ranges) {
  return std::accumulate(ranges.begin(), ranges.end(), 1UL,
                         [](std::size_t sum, const Range& range) { return sum + range.size + 3; });
}

class Batches : public PairTest {
 protected:
  /// Runs `test` on a region that is exposed, and on one that is allocated and that `a` has used.
  void on_both_kinds(const std::vector<Range>& listed, const std::function<void()>& test) {
    ranges = listed;
    for (const bool allocated : {false, true}) {
      SCOPED_TRACE(allocated ? "allocated" : "exposed");
      here = pattern(room_for(ranges), 1);
      exposed = Buffer(here.size());
      const Allocated region =
          allocated ? b.allocate(here.size()).value() : Allocated{exposed, b.expose(exposed).value()};
      there = region.memory;
      remote = region.key;
      std::ranges::copy(pattern(there.size(), 2), there.begin());
      local = a.expose(here, {.readable = false, .writable = false}).value();
      batch = a.prepare(local, to_b, remote, ranges).value();
      ASSERT_OK(get({std::span<const std::uint32_t>()}).status);
      run_for(5ms);
      test();
      (void)a.revoke(local);
      (void)b.revoke(remote);
      b.strays.clear();
    }
  }
  Completion get(const Selection& selection = {}, RemoteOptions options = {}) {
    Op op;
    options.context = &op;
    a.get(batch, selection, options).check();
    return await(op);
  }
  Completion put(const Selection& selection = {}, RemoteOptions options = {}) {
    Op op;
    options.context = &op;
    a.put(batch, selection, options).check();
    return await(op);
  }
  /// What `here` should hold once these ranges have been got.
  [[nodiscard]] Buffer after_getting(const std::vector<Range>& moved) const {
    Buffer expected = pattern(here.size(), 1);
    const Buffer theirs = pattern(here.size(), 2);
    for (const Range& range : moved) std::memcpy(&expected[range.local], &theirs[range.remote], range.size);
    return expected;
  }
  [[nodiscard]] Buffer after_putting() const {
    Buffer expected = pattern(here.size(), 2);
    for (const Range& range : ranges) std::memcpy(&expected[range.remote], &here[range.local], range.size);
    return expected;
  }

  std::vector<Range> ranges;
  Buffer here;
  Buffer exposed;
  MutableBytes there;
  Key local{};
  Key remote{};
  Batch batch{};
};
ON_LINKS(Batches, all_links());

std::vector<Range> of_mixed_sizes() {
  std::vector<std::size_t> sizes{0, 5 << 20, 0, 1, 70'000, 65'535, 300'000, 0};
  for (std::size_t i = 0; i < 1500; ++i) sizes.push_back(i * i % 5000);
  return scattered(sizes);
}

TEST_P(Batches, AGetMovesEachRangeAndNothingElse) {
  on_both_kinds(of_mixed_sizes(), [&] {
    const Completion done = get();
    EXPECT_EQ(std::tuple(done.status, done.operation, done.peer, done.size),
              std::tuple(Errc::ok, Operation::get, to_b, here.size() - 1 - 3 * ranges.size()));
    EXPECT_TRUE(same(here, after_getting(ranges)));
  });
}

TEST_P(Batches, APutMovesEachRangeAndThenSignals) {
  on_both_kinds(of_mixed_sizes(), [&] {
    const Allocated word = b.allocate(8).value();
    EXPECT_OK(put({}, {.signal = Signal{{word.key}, 7}}).status);
    EXPECT_TRUE(same(there, after_putting()));
    EXPECT_TRUE(same(word.memory, bytes_of(7UL)));
  });
}

TEST_P(Batches, AreReusedByIndex) {
  on_both_kinds(pages(50), [&] {
    const std::array<std::uint32_t, 2> first{7, 3};
    const std::array<std::uint32_t, 2> second{49, 0};
    EXPECT_EQ(get({first}).size, 2 * 4096U);
    EXPECT_OK(get({second, first}).status);
    EXPECT_TRUE(same(here, after_getting({ranges[7],
                                          ranges[3],
                                          {ranges[49].local, ranges[7].remote, 4096},
                                          {ranges[0].local, ranges[3].remote, 4096}})));
  });
}

TEST_P(Batches, GiveOneNoticeEachWhenTheirBytesHaveMoved) {
  on_both_kinds(pages(300), [&] {
    Op got;
    ASSERT_OK(a.get(batch, {}, {.context = &got, .data = 5}));
    until([&] { return !b.strays.empty(); });
    std::ranges::fill(there, std::byte{0});  // As an owner that frees its pages would.
    EXPECT_OK(await(got).status);
    EXPECT_TRUE(same(here, after_getting(ranges)));
    std::ranges::copy(pattern(there.size(), 2), there.begin());
    EXPECT_OK(put({}, {.data = 6}).status);
    EXPECT_OK(get({std::span<const std::uint32_t>()}, {.data = 7}).status);
    until([&] { return b.strays.size() == 3; });
    const auto seen = [&](std::size_t i) {
      return std::tuple(b.strays[i].operation, b.strays[i].data, b.strays[i].size);
    };
    EXPECT_EQ(seen(0), std::tuple(Operation::get_notice, 5U, 300U * 4096));
    EXPECT_EQ(seen(1), std::tuple(Operation::put_notice, 6U, 300U * 4096));
    EXPECT_EQ(seen(2), std::tuple(Operation::get_notice, 7U, 0U));
  });
}

TEST_P(Batches, KeepProgramOrder) {
  on_both_kinds(pages(1500), [&] {
    const Buffer zeros(there.size());
    Op got;
    Op wiped;
    ASSERT_OK(a.get(batch, {}, {.context = &got}));
    ASSERT_OK(a.release(batch));
    ASSERT_OK(a.put(to_b, {remote}, zeros, {.context = &wiped}));
    EXPECT_EQ(std::pair(await(got).status, await(wiped).status), std::pair(Errc::ok, Errc::ok));
    EXPECT_TRUE(same(here, after_getting(ranges)));
    EXPECT_TRUE(same(there, zeros));
  });
}

TEST_P(Batches, AreRefusedWholeAndGiveNoNoticeThen) {
  on_both_kinds(pages(10), [&] {
    ranges.push_back({0, there.size() - 1, 2});
    batch = a.prepare(local, to_b, remote, ranges).value();
    EXPECT_EQ(put({}, {.data = 1}).status, Errc::out_of_bounds);
    EXPECT_EQ(get({}, {.data = 1}).status, Errc::out_of_bounds);
    EXPECT_TRUE(same(there, pattern(there.size(), 2)));
    EXPECT_TRUE(same(here, pattern(here.size(), 1)));
    const std::array<std::uint32_t, 1> sound{0};
    EXPECT_OK(get({sound}).status);
    ASSERT_OK(b.revoke(remote));
    EXPECT_EQ(get({sound}, {.data = 1}).status, Errc::bad_key);
    EXPECT_TRUE(b.strays.empty());
  });
}

TEST_P(Batches, WhoseSignalIsRefusedChangeNoByte) {
  on_both_kinds(pages(10), [&] {
    EXPECT_EQ(put({}, {.signal = Signal{{Key{1}}, 7}}).status, Errc::bad_key);
    EXPECT_TRUE(same(there, pattern(there.size(), 2)));
  });
}

TEST_P(Batches, GiveNoNoticeBehindAGetThatFailsInMidTransfer) {
  on_both_kinds(pages(10), [&] {
    Buffer first(64 << 20, std::byte{1});
    Buffer room(first.size());
    const Key key = b.expose(first).value();
    std::array<Op, 2> ops;
    ASSERT_OK(a.get(to_b, {key}, room, {.context = ops.data()}));
    ASSERT_OK(a.get(batch, {}, {.context = &ops[1], .data = 1}));
    until([&] { return room[0] == first[0]; });
    ASSERT_OK(b.revoke(key));
    const bool failed = await(ops[0]).status != Errc::ok;
    EXPECT_EQ(await(ops[1]).status, failed ? Errc::after_failure : Errc::ok);
    EXPECT_OK(put({}, {.data = 2}).status);
    until([&] { return !b.strays.empty(); });
    EXPECT_EQ(b.strays[0].data, failed ? 2U : 1U);
  });
}

TEST_P(Batches, IntoARegionThatHasGoneAreNotVouchedFor) {
  ranges = pages(10);
  here = pattern(room_for(ranges));
  const Allocated word = b.allocate(8).value();
  remote = b.allocate(here.size(), {.key = Key{5}}).value().key;
  batch = a.prepare(a.expose(here).value(), to_b, remote, ranges).value();
  std::array<Op, 3> ops;
  ASSERT_OK(a.put(to_b, {word.key}, bytes_of(0UL), {.context = ops.data()}));
  ASSERT_OK(put().status);
  run_for(5ms);
  ASSERT_OK(a.put(batch, {}, {.context = &ops[1], .data = 1}));
  ASSERT_OK(a.put(to_b, {word.key}, Bytes(), {.context = &ops[2], .signal = Signal{{word.key}, 7}}));
  ASSERT_OK(b.revoke(remote));
  const MutableBytes successor = b.allocate(here.size(), {.key = Key{5}}).value().memory;
  const bool landed = await(ops[1]).status == Errc::ok;
  EXPECT_EQ(static_cast<bool>(same(successor, Buffer(here.size()))), !landed);
  EXPECT_EQ(await(ops[2]).status, landed ? Errc::ok : Errc::after_failure);
  run_for(5ms);
  EXPECT_EQ(std::exchange(b.strays, {}).size(), landed ? 1U : 0U);  // The notice.
}

TEST_P(Batches, LeaveTheirMemoryAloneOnceEnded) {
  const std::vector<std::function<Errc(Op&)>> endings{[&](Op& op) { return a.cancel(&op).code(); },
                                                      [&](Op&) { return a.revoke(local).code(); }};
  for (const auto& end : endings) {
    on_both_kinds(pages(3000), [&] {
      Op got;
      ASSERT_OK(a.get(batch, {}, {.context = &got}));
      ASSERT_OK(end(got));
      std::ranges::fill(here, std::byte{0});
      EXPECT_EQ(await(got).status, Errc::cancelled);
      std::uint64_t word = 0;
      Op after;
      ASSERT_OK(a.get(to_b, {remote}, room_of(word), {.context = &after}));
      EXPECT_OK(await(after).status);
      EXPECT_TRUE(same(here, Buffer(here.size())));
    });
  }
}

TEST_P(Batches, MistakesAreNamed) {
  on_both_kinds(scattered({8, 16}), [&] {
    const auto words_of = [](const Status& status) { return std::string(status.message()); };
    const auto prepare = [&](Range range) { return a.prepare(local, to_b, remote, {&range, 1}).status(); };
    EXPECT_EQ(words_of(prepare({30, 0, 2})), "range 0 has 2 bytes at 30, and the local region has 31 at 0");
    EXPECT_EQ(prepare({0, ~0ULL, 2}), Errc::invalid_argument);
    EXPECT_EQ(a.prepare(Key{1}, to_b, remote, ranges).status(), Errc::bad_key);
    const std::array<std::uint32_t, 3> indices{0, 1, 2};
    const std::span<const std::uint32_t> all = indices;
    EXPECT_EQ(words_of(a.get(batch, {all})), "index 2 is selected, and the batch has 2 ranges");
    EXPECT_EQ(a.get(batch, {all.first(1), all.subspan(1, 1)}), Errc::invalid_argument);
    EXPECT_EQ(a.get(batch, {all.first(1), all.first(2)}), Errc::invalid_argument);
    ASSERT_OK(a.revoke(local));
    EXPECT_EQ(a.put(batch), Errc::bad_key);
    ASSERT_OK(a.release(batch));
    EXPECT_EQ(a.put(batch), Errc::invalid_argument);
  });
}

class BatchesOfAProcess : public ProcessTest {};
ON_LINKS(BatchesOfAProcess, links_between_processes());

TEST_P(BatchesOfAProcess, AreServedWhileTheOwnerComputesAndFailWhenItHasDied) {
  const std::vector<Range> ranges = pages(600);
  const Buffer bytes = pattern(room_for(ranges));
  Child owner([&](const Line& line) {
    Node node(GetParam().settings);
    Buffer cache = bytes;
    (void)node.expose(cache, {.unattended = true, .key = Key{1}}).value();
    line.meet(node);
    line.await_signal();
  });
  Node& node = open();
  const Peer peer = owner.meet(node);
  Buffer here(bytes.size());
  const Batch batch = node.prepare(node.expose(here).value(), peer, Key{1}, ranges).value();
  std::array<Op, 3> ops;
  ASSERT_OK(node.get(batch, {}, {.context = ops.data(), .data = 1}));
  ASSERT_OK(await(ops[0]).status);
  EXPECT_TRUE(same(Bytes(here).subspan(ranges[9].local, 4096), Bytes(bytes).subspan(ranges[9].remote, 4096)));
  owner.stop();
  ASSERT_OK(node.get(batch, {}, {.context = &ops[1], .timeout = 20ms}));
  EXPECT_EQ(await(ops[1]).status, Errc::timed_out);
  ASSERT_OK(node.put(batch, {}, {.context = &ops[2]}));
  owner.kill();
  EXPECT_EQ(await(ops[2]).status, Errc::peer_died);
}

}  // namespace
}  // namespace sennit::test

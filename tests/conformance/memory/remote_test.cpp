#include <complex>

#include <set>

#include "support/node.hpp"

namespace sennit::test {
namespace {

class OneSided : public PairTest {
 protected:
  /// Posts an operation with `call`, and waits for its end.
  template <typename Call>
  Errc run(Call call) {
    Op op;
    const Status posted = call(RemoteOptions{.context = &op});
    return posted ? await(op).status : posted.code();
  }
  Errc put(Remote at, Bytes bytes) {
    return run([&](auto options) { return a.put(to_b, at, bytes, options); });
  }
  Errc get(Remote at, MutableBytes buffer) {
    return run([&](auto options) { return a.get(to_b, at, buffer, options); });
  }

  /// What a target that holds `before` holds after the operation, which must fetch `before`.
  template <typename T>
  T after(AtomicType type, T before, AtomicOp op, T operand, T compare = {}) {
    std::array<T, 2> target{before, before};
    const std::array<T, 2> operands{operand, operand};
    const std::array<T, 2> compares{compare, compare};
    std::array<T, 2> old{};
    const Key key = b.expose(room_of(target)).value();
    const Atomic atomic{op, type, bytes_of(operands), bytes_of(compares)};
    EXPECT_OK(run([&](auto options) { return a.fetch_atomic(to_b, {key}, atomic, room_of(old), options); }));
    EXPECT_OK(b.revoke(key));
    EXPECT_TRUE(old[0] == before && old[1] == before && target[0] == target[1]);
    return target[0];
  }
};
ON_LINKS(OneSided, all_links());

TEST_P(OneSided, PutsAndGetsMoveExactlyTheirBytes) {
  for (const std::size_t size : {0, 1, 8, 4096, 4097, 8193, 16385, 65536, 65537, 3'000'001}) {
    SCOPED_TRACE(size);
    Buffer region(size + 6, std::byte{0xee});
    const Key key = b.expose(region, {.base = 1000}).value();
    const Buffer message = pattern(size, size);
    const std::array pieces{Bytes(message).first(size / 3), Bytes(message).subspan(size / 3)};
    EXPECT_OK(run([&](auto options) { return a.put(to_b, {key, 1003}, pieces, options); }));
    Buffer expected(region.size(), std::byte{0xee});
    std::ranges::copy(message, expected.begin() + 3);
    EXPECT_TRUE(same(region, expected));

    Buffer fetched(size);
    const std::array rooms{MutableBytes(fetched).first(size / 2), MutableBytes(fetched).subspan(size / 2)};
    EXPECT_OK(run([&](auto options) { return a.get(to_b, {key, 1003}, rooms, options); }));
    EXPECT_TRUE(same(fetched, message));
    EXPECT_OK(b.revoke(key));
  }
}

TEST_P(OneSided, AWrongKeyRightOrRangeFailsAtTheInitiatorAndChangesNothing) {
  for (const std::size_t size : {8, 500'000}) {
    Buffer region(size);
    const Key open = b.expose(region).value();
    const Key read_only = b.expose(region, {.writable = false}).value();
    const Key write_only = b.expose(region, {.readable = false}).value();
    const Key revoked = b.expose(region).value();
    ASSERT_OK(b.revoke(revoked));
    Buffer bytes = pattern(size);
    for (const auto& [at, why] : {std::pair(Remote{revoked}, Errc::bad_key),
                                  {{open, 1}, Errc::out_of_bounds},
                                  {{open, ~0ULL}, Errc::out_of_bounds}}) {
      EXPECT_EQ(put(at, bytes), why);
      EXPECT_EQ(get(at, bytes), why);
    }
    EXPECT_EQ(put({read_only}, bytes), Errc::access_denied);
    EXPECT_EQ(get({write_only}, bytes), Errc::access_denied);
    const Atomic add{AtomicOp::sum, AtomicType::uint8, Bytes(bytes).first(1)};
    EXPECT_EQ(run([&](auto options) { return a.atomic(to_b, {read_only}, add, options); }),
              Errc::access_denied);
    EXPECT_EQ(run([&](auto options) {
                options.signal = Signal{{revoked}};
                return a.put(to_b, {open}, bytes, options);
              }),
              Errc::bad_key);
    EXPECT_TRUE(same(region, Buffer(size)));
    EXPECT_TRUE(same(bytes, pattern(size)));
    EXPECT_OK(put({open}, bytes));
    EXPECT_TRUE(same(region, bytes));
  }
}

TEST_P(OneSided, ARefusalFailsOnlyItsOwnOperation) {
  std::uint64_t word = 0;
  const Key key = b.expose(room_of(word)).value();
  std::array<Op, 9> ops;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    ASSERT_OK(a.put(to_b, {key, i % 3 == 1 ? 8U : 0U}, bytes_of(i), {.context = &ops[i], .copy = true}));
  }
  for (std::size_t i = 0; i < ops.size(); ++i)
    EXPECT_EQ(await(ops[i]).status, i % 3 == 1 ? Errc::out_of_bounds : Errc::ok);
}

TEST_P(OneSided, NothingTouchesARegionThatIsRevokedInMidTransfer) {
  connect();
  for (const bool putting : {true, false}) {
    auto region = std::make_unique<Buffer>(pattern(emulated() ? 16 << 20 : 64 << 20, 1));
    Buffer local = pattern(region->size(), 2);
    const Key key = b.expose(*region, {.key = Key{7}}).value();
    Op op;
    ASSERT_OK(putting ? a.put(to_b, {key}, local, {.context = &op})
                      : a.get(to_b, {key}, local, {.context = &op}));
    until([&] { return same(Bytes(*region).first(8), Bytes(local).first(8)); });
    ASSERT_OK(b.revoke(key));
    region.reset();  // Unmapped, so that a touch is a crash.
    Buffer successor(local.size());
    ASSERT_OK(b.expose(successor, {.key = key}).status());
    EXPECT_EQ(await(op).status, Errc::bad_key);
    EXPECT_TRUE(same(successor, Buffer(local.size())));
    ASSERT_OK(b.revoke(key));
  }
}

TEST_P(OneSided, APutSignalsAndNotifiesOnlyOnceItsBytesAreInPlace) {
  const Buffer message = pattern(2 << 20);
  Buffer region(message.size());
  std::uint64_t word = 40;
  Counter writes;
  const Key key = b.expose(region, {.writes = &writes}).value();
  const Key flag = b.expose(room_of(word)).value();
  ASSERT_OK(
      a.put(to_b, {key}, message, {.data = 1ULL << 50, .signal = Signal{{flag}, 2, true}, .quiet = true}));
  until([&] { return word != 40; });
  EXPECT_EQ(word, 42U);
  EXPECT_TRUE(same(region, message));
  EXPECT_EQ(writes.succeeded, 1U);
  until([&] { return !b.strays.empty(); });
  const Completion notice = std::exchange(b.strays, {}).at(0);
  EXPECT_EQ(std::tuple(notice.operation, notice.peer, notice.size, notice.data),
            std::tuple(Operation::put_notice, to_a, message.size(), 1ULL << 50));
}

TEST_P(OneSided, OperationsTakeEffectInOrderAndAFenceWaitsForALongGet) {
  Buffer region(8 << 20);
  const Key key = b.expose(region).value();
  const Buffer first = pattern(region.size(), 1);
  const Buffer last = pattern(8, 2);
  Buffer fetched(region.size());
  Op flushed;
  ASSERT_OK(a.put(to_b, {key}, first, {.quiet = true}));
  ASSERT_OK(a.get(to_b, {key}, fetched, {.quiet = true}));
  ASSERT_OK(a.put(to_b, {key, region.size() - 8}, last, {.quiet = true, .fence = true}));
  ASSERT_OK(a.flush(to_b, {.context = &flushed, .level = Level::delivered}));
  ASSERT_OK(await(flushed).status);
  EXPECT_TRUE(same(fetched, first));
  EXPECT_TRUE(same(Bytes(region).last(8), last));
}

TEST_P(OneSided, ThousandsOfFetchAddsEachGetTheirOwnValue) {
  std::uint64_t word = 0;
  const Key key = b.expose(room_of(word)).value();
  const std::uint64_t addend = 1;
  std::vector<std::uint64_t> old(5000);
  Counter done;
  for (std::uint64_t& each : old) {
    ASSERT_OK(a.fetch_atomic(to_b, {key}, {AtomicOp::sum, AtomicType::uint64, bytes_of(addend)},
                             room_of(each), {.quiet = true, .counter = &done}));
  }
  until([&] { return done.succeeded == old.size(); });
  for (std::uint64_t i = 0; i < old.size(); ++i) ASSERT_EQ(old[i], i);
}

TEST_P(OneSided, EachAtomicOperationDoesWhatItsNameSays) {
  using enum AtomicOp;
  // The target is 6, the operand -3 and the compare 5.
  const std::vector<std::pair<AtomicOp, std::int16_t>> results{{min, -3},
                                                               {max, 6},
                                                               {sum, 3},
                                                               {product, -18},
                                                               {logical_or, 1},
                                                               {logical_and, 1},
                                                               {bit_or, -1},
                                                               {bit_and, 4},
                                                               {logical_xor, 0},
                                                               {bit_xor, -5},
                                                               {read, 6},
                                                               {write, -3},
                                                               {swap_if_equal, 6},
                                                               {swap_if_not_equal, -3},
                                                               {swap_if_less_or_equal, -3},
                                                               {swap_if_less, -3},
                                                               {swap_if_greater_or_equal, 6},
                                                               {swap_if_greater, 6},
                                                               {swap_masked, 7}};
  for (const auto& [op, expected] : results)
    EXPECT_EQ(after<std::int16_t>(AtomicType::int16, 6, op, -3, 5), expected) << int(op);
  EXPECT_EQ(after<std::int32_t>(AtomicType::int32, INT32_MAX, sum, 1), INT32_MIN);
  EXPECT_EQ(after<std::uint8_t>(AtomicType::uint8, 200, max, 100), 200);
  EXPECT_EQ(after<double>(AtomicType::float64, 0.0, swap_if_equal, 2.5, -0.0), 2.5);
  EXPECT_EQ(after<long double>(AtomicType::long_double, 1.5, product, 3), 4.5);
  EXPECT_EQ(after<std::complex<float>>(AtomicType::complex_float32, {0, 1}, product, {0, 1}),
            std::complex<float>(-1, 0));
  EXPECT_EQ(after<std::complex<double>>(AtomicType::complex_float64, {1, 2}, sum, {3, 4}),
            std::complex<double>(4, 6));

  const Buffer bytes(max_atomic_size + 8);
  EXPECT_EQ(a.atomic(to_b, {}, {bit_or, AtomicType::float64, Bytes(bytes).first(8)}), Errc::invalid_argument);
  EXPECT_EQ(a.atomic(to_b, {}, {sum, AtomicType::float64, Bytes(bytes).first(7)}), Errc::invalid_argument);
  EXPECT_EQ(a.atomic(to_b, {}, {sum, AtomicType::float64, bytes}), Errc::too_large);
}

TEST_P(OneSided, AnAtomicChangesExactlyItsElementsWhereverTheyStart) {
  const auto check = [&]<typename T>(AtomicType type, T step) {
    for (std::size_t first = 0; first < 9; ++first) {
      for (const std::size_t count : {1, 7, 8, 21}) {
        alignas(16) std::array<T, 32> target{};
        for (std::size_t i = 0; i < target.size(); ++i) target[i] = static_cast<T>(32'000 + i);
        std::array<T, 32> expected = target;
        const std::vector<T> before(&target[first], &target[first + count]);
        std::vector<T> operands(count);
        std::vector<T> old(count);
        for (std::size_t i = 0; i < count; ++i) {
          operands[i] = static_cast<T>(step * static_cast<T>(i + 1));
          expected[first + i] = static_cast<T>(expected[first + i] + operands[i]);
        }
        const Key key = b.expose(room_of(target)).value();
        EXPECT_OK(run([&](auto options) {
          return a.fetch_atomic(to_b, {key, first * sizeof(T)},
                                {AtomicOp::sum, type, std::as_bytes(std::span(operands))},
                                std::as_writable_bytes(std::span(old)), options);
        }));
        EXPECT_OK(b.revoke(key));
        EXPECT_EQ(target, expected);
        EXPECT_EQ(old, before);
      }
    }
  };
  check(AtomicType::uint16, std::uint16_t{3000});  // Some wrap, and must carry nothing to a neighbour.
  check(AtomicType::float64, 0.5);
}

class Notices : public PairTest {};
ON_LINKS(Notices, links_between_processes());

TEST_P(Notices, ThatNobodyCollectsSlowTheWriterAndNoneIsLost) {
  std::uint64_t word = 0;
  const Key key = b.expose(room_of(word)).value();
  constexpr std::uint64_t count = 100'000;
  std::uint64_t sent = 0;
  const auto push = [&] {
    const std::uint64_t before = sent;
    while (sent < count &&
           a.put(to_b, {key}, bytes_of(sent), {.data = sent, .quiet = true, .copy = true}).ok())
      ++sent;
    return sent > before;
  };
  for (auto last = Clock::now(); Clock::now() - last < 200ms; a.turn(), (void)b.poll({})) {
    if (push()) last = Clock::now();
  }
  EXPECT_LT(sent, 20'000U);
  until([&] { return !push() && b.strays.size() == count; });
  for (std::uint64_t i = 0; i < count; ++i) ASSERT_EQ(b.strays[i].data, i);
  b.strays.clear();
}

TEST(Keys, DoNotGiveTheNextAway) {
  Node node;
  std::set<std::uint64_t> steps;
  std::uint64_t word = 0;
  for (std::uint64_t last = 0, i = 0; i < 10; ++i) {
    const auto key = static_cast<std::uint64_t>(node.expose(room_of(word)).value());
    steps.insert(key - std::exchange(last, key));
  }
  EXPECT_EQ(steps.size(), 10U);
}

}  // namespace
}  // namespace sennit::test

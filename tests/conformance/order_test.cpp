// Promise 8: operations to one peer take effect in program order, and a "done" after a failure fails.

#include <thread>

#include "support/node.hpp"

namespace sennit::test {
namespace {

constexpr HandlerId handler{1};

class Order : public PairTest {
 protected:
  Order() : PairTest({{"SENNIT_LOG", "error"}}) { connect(); }

  /// `a` gets all of `memory`, and says `done` at once. Whatever hears of that overwrites the memory.
  void get_then(const std::function<Status()>& done, const std::function<bool()>& heard) {
    Buffer copy(memory.size());
    Op got;
    ASSERT_OK(a.get(to_b, {key, 0}, copy, {.context = &got}));
    ASSERT_OK(insist(done));
    until(heard);
    scribble();
    EXPECT_OK(await(got).status);
    EXPECT_TRUE(same(copy, pattern(copy.size())));
  }

  void scribble() { std::ranges::fill(memory, std::byte{0}); }
  void put_nowhere(Op& op) { ASSERT_OK(a.put(to_b, {key, memory.size()}, bytes_of(word), {.context = &op})); }

  Buffer memory = pattern(8 << 20);
  Key key = b.expose(memory).value();
  std::uint64_t word = 0;
  Key word_key = b.expose(room_of(word)).value();
};
ON_LINKS(Order, all_links());

TEST_P(Order, ASendDoesNotOvertakeALongGet) {
  Op heard;
  ASSERT_OK(b.receive(to_a, 1, MutableBytes(), {.context = &heard}));
  get_then([&] { return a.send(to_b, 1, Bytes(), {.quiet = true}); }, [&] { return heard.done(); });
}

TEST_P(Order, AnInjectDoesNotOvertakeALongGet) {
  get_then([&] { return a.inject(to_b, 1, {}); }, [&] { return b.probe(to_a, 1).ok(); });
}

TEST_P(Order, ACallDoesNotOvertakeALongGet) {
  bool heard = false;
  ASSERT_OK(b.set_handler(handler, [&](ActiveMessage&) {
    heard = true;
    scribble();
  }));
  get_then([&] { return a.call(to_b, handler, Bytes(), {}, {.quiet = true}); }, [&] { return heard; });
}

TEST_P(Order, AReplyDoesNotOvertakeALongGet) {
  std::optional<Ticket> ticket;
  Op called;
  ASSERT_OK(a.set_handler(handler, [&](ActiveMessage& call) {
    call.deferred = true;
    ticket = call.ticket;
  }));
  ASSERT_OK(b.call(to_a, handler, Bytes(), {}, {.context = &called}));
  until([&] { return ticket.has_value(); });
  get_then([&] { return a.reply(*ticket, Bytes()); }, [&] { return called.done(); });
}

TEST_P(Order, ASignalDoesNotOvertakeALongGet) {
  get_then(
      [&] {
        return a.put(to_b, {key, 0}, Bytes(), {.signal = Signal{{word_key, 0}, 1}, .quiet = true});
      },
      [&] { return word == 1; });
}

TEST_P(Order, AnUnorderedSendNeedNotWaitForAGet) {
  if (&a == &b) GTEST_SKIP() << "the target cannot be kept from serving the get";
  Buffer copy(memory.size());
  Op got;
  Op sent;
  ASSERT_OK(a.get(to_b, {key, 0}, copy, {.context = &got}));
  ASSERT_OK(a.send(to_b, 1, Bytes(), {.context = &sent, .unordered = true}));
  a.turn();
  EXPECT_TRUE(sent.done());
  EXPECT_OK(await(got).status);
}

TEST_P(Order, NothingTakesEffectBeforeTheHandlerOfALongCall) {
  std::uint64_t round = 0;
  int overtaken = 0;
  ASSERT_OK(b.set_handler(handler, [&](ActiveMessage&) { overtaken += word == round ? 1 : 0; }));
  for (round = 1; round <= 40; ++round) {
    std::array<Op, 2> ops;
    ASSERT_OK(a.call(to_b, handler, Bytes(memory).first(100'000), {}, {.context = &ops[0]}));
    ASSERT_OK(a.put(to_b, {word_key, 0}, bytes_of(round), {.context = &ops[1], .fence = round % 2 == 0}));
    until([&] {
      for (int i = 0; i < 3; ++i) a.turn();
      return ops[0].done() && ops[1].done();
    });
    EXPECT_EQ(word, round);
  }
  EXPECT_EQ(overtaken, 0);
}

TEST_P(Order, WhatVouchesForAFailedPutFailsAndHasNoEffect) {
  const Signal signal{{word_key, 0}, 1};
  const std::uint64_t unit = 1;
  std::uint64_t fetched = 0;
  const std::vector<std::function<Status(Op*)>> ways{
      [&](Op* op) {
        return a.put(to_b, {key, 0}, Bytes(), {.context = op, .signal = signal});
      },
      [&](Op* op) {
        return a.put(to_b, {word_key, 0}, bytes_of(unit), {.context = op, .fence = true});
      },
      [&](Op* op) {
        return a.put(to_b, {word_key, 0}, bytes_of(unit), {.context = op, .data = 1});
      },
      [&](Op* op) {
        return a.get(to_b, {word_key, 0}, room_of(fetched), {.context = op, .fence = true});
      },
      [&](Op* op) { return a.send(to_b, 1, Bytes(), {.context = op, .fence = true}); },
      [&](Op* op) { return a.flush(to_b, {.context = op}); },
      [&](Op* op) { return a.flush(any_peer, {.context = op, .level = Level::delivered}); }};
  for (const bool already_known : {false, true}) {
    for (const auto& way : ways) {
      SCOPED_TRACE(&way - ways.data());
      Op put;
      Op done;
      Counter counter;
      ASSERT_OK(a.put(to_b, {Key{1}, 0}, bytes_of(unit), {.context = &put, .counter = &counter}));
      // The failure is then in the queue of completions.
      while (already_known && counter.failed == 0) {
        (void)a.poll({});
        (void)b.poll({});
      }
      ASSERT_OK(way(&done));
      EXPECT_EQ(await(done).status, Errc::after_failure);
      EXPECT_EQ(await(put).status, Errc::bad_key);
    }
  }
  settle();
  EXPECT_EQ(word, 0U);
  EXPECT_FALSE(b.probe(to_a, 1).ok());
}

TEST_P(Order, AFailureThatHasBeenCollectedFailsNothingLater) {
  Op put;
  Op done;
  put_nowhere(put);
  EXPECT_EQ(await(put).status, Errc::out_of_bounds);
  ASSERT_OK(
      a.put(to_b, {key, 0}, Bytes(), {.context = &done, .signal = Signal{{word_key, 0}, 1}, .fence = true}));
  EXPECT_OK(await(done).status);
  EXPECT_EQ(word, 1U);
}

TEST_P(Order, AnUnorderedSignalDoesNotShareAFailure) {
  Op put;
  Op done;
  put_nowhere(put);
  ASSERT_OK(a.put(to_b, {key, 0}, Bytes(),
                  {.context = &done, .signal = Signal{{word_key, 0}, 1}, .unordered = true}));
  EXPECT_OK(await(done).status);
  EXPECT_EQ(await(put).status, Errc::out_of_bounds);
}

TEST_P(Order, ASignalBehindACancelledPutFails) {
  Op put;
  Op done;
  const Buffer source(memory.size());
  ASSERT_OK(a.put(to_b, {key, 0}, source, {.context = &put}));
  ASSERT_OK(a.put(to_b, {key, 0}, Bytes(), {.context = &done, .signal = Signal{{word_key, 0}, 1}}));
  ASSERT_OK(a.cancel(&put));
  EXPECT_EQ(await(done).status, Errc::after_failure);
  EXPECT_EQ(word, 0U);
}

TEST_P(Order, ASignalBehindAFailedGetFails) {
  std::uint64_t fetched = 0;
  std::array<Op, 3> ops;
  const Signal signal{{word_key, 0}, 1};
  ASSERT_OK(a.get(to_b, {key, memory.size()}, room_of(fetched), {.context = &ops[0]}));
  ASSERT_OK(a.put(to_b, {key, 0}, Bytes(), {.context = &ops[1], .signal = signal}));
  EXPECT_EQ(await(ops[1]).status, Errc::after_failure);
  EXPECT_EQ(await(ops[0]).status, Errc::out_of_bounds);
  EXPECT_EQ(word, 0U);
  ASSERT_OK(a.put(to_b, {key, 0}, Bytes(), {.context = &ops[2], .signal = signal}));
  EXPECT_OK(await(ops[2]).status);
}

TEST_P(Order, CloseNamesAPeerWhoseFencedMessageFailsMeanwhile) {
  if (&a == &b) GTEST_SKIP() << "a closing endpoint refuses no request";
  std::array<Op, 2> ops;
  put_nowhere(ops[0]);
  ASSERT_OK(a.send(to_b, 1, Bytes(), {.context = &ops[1], .fence = true}));
  const std::jthread target([&](const std::stop_token& stop) {
    std::this_thread::sleep_for(100ms);
    while (!stop.stop_requested()) b.turn(1ms);
  });
  const CloseReport report = a.close();
  ASSERT_EQ(report.unconfirmed.size(), 1U);
  EXPECT_EQ(report.unconfirmed[0].reason, Errc::after_failure);
}

}  // namespace
}  // namespace sennit::test

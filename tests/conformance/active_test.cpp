#include "support/child.hpp"
#include "support/node.hpp"

namespace sennit::test {
namespace {

constexpr HandlerId echo{7};

class Active : public PairTest {
 protected:
  Active() : PairTest({{"SENNIT_UNEXPECTED_LIMIT", "8MiB"}, {"SENNIT_LOG", "error"}}) {
    b.set_handler(echo, [this](ActiveMessage& call) {
       EXPECT_OK(b.reply(call.ticket, call.bytes, {.data = call.data}));
     }).check();
  }

  Completion call(HandlerId id, Bytes message, MutableBytes reply = {}) {
    Op op;
    a.call(to_b, id, message, reply, {.context = &op, .data = 1ULL << 40}).check();
    return await(op);
  }
};
ON_LINKS(Active, all_links());

TEST_P(Active, CallsAndRepliesOfEverySizeArriveWhole) {
  for (const std::size_t size : {0, 1, 4096, 4097, 16385, 65536, 65537, 3'000'001}) {
    const Buffer message = pattern(size, size);
    Buffer reply(size);
    const Completion done = call(echo, message, reply);
    EXPECT_EQ(std::tuple(done.status, done.operation, done.size, done.data, done.peer),
              std::tuple(Errc::ok, Operation::call, size, 1ULL << 40, to_b));
    EXPECT_TRUE(same(reply, message));
  }
}

TEST_P(Active, AReplyThatDoesNotFitIsTruncated) {
  for (const std::size_t size : {100, 200'000}) {
    const Buffer message = pattern(size);
    Buffer reply(10);
    const Completion done = call(echo, message, reply);
    EXPECT_EQ(std::tuple(done.status, done.size, done.cut), std::tuple(Errc::truncated, 10U, size - 10));
    EXPECT_TRUE(same(reply, Bytes(message).first(10)));
  }
}

TEST_P(Active, HandlersRunInTheOrderCalledWhateverTheSizes) {
  std::vector<std::uint64_t> seen;
  ASSERT_OK(b.set_handler(HandlerId{1}, [&](ActiveMessage& call) { seen.push_back(call.data.value_or(0)); }));
  const Buffer bytes = pattern(300'000);
  Counter counter;
  for (std::uint64_t i = 0; i < 200; ++i) {
    ASSERT_OK(a.call(to_b, HandlerId{1}, Bytes(bytes).first(i % 7 == 3 ? bytes.size() : i), {},
                     {.data = i, .quiet = true, .counter = &counter}));
  }
  until([&] { return counter.succeeded == 200; });
  EXPECT_EQ(seen.size(), 200U);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
}

TEST_P(Active, ACallThatCannotBeServedSaysWhyAndHarmsNoOther) {
  ASSERT_OK(b.set_handler(HandlerId{2}, [](ActiveMessage&) { throw std::runtime_error("no"); }));
  EXPECT_EQ(call(HandlerId{3}, {}).status, Errc::no_handler);
  EXPECT_EQ(call(HandlerId{3}, pattern(200'000)).status, Errc::no_handler);
  EXPECT_EQ(call(HandlerId{2}, {}).status, Errc::handler_failed);
  EXPECT_EQ(call(echo, pattern(9 << 20)).status, Errc::too_large);
  EXPECT_OK(call(echo, {}).status);
}

TEST_P(Active, DeferredRepliesComeInAnyOrderAndOnlyOnce) {
  std::vector<Ticket> tickets;
  ASSERT_OK(b.set_handler(echo, [&](ActiveMessage& call) {
    call.deferred = true;
    tickets.push_back(call.ticket);
  }));
  std::array<Op, 2> calls;
  std::array<int, 2> replies{};
  for (const std::size_t i : {0, 1})
    ASSERT_OK(a.call(to_b, echo, {}, room_of(replies[i]), {.context = &calls[i]}));
  until([&] { return tickets.size() == 2; });
  ASSERT_OK(b.reply(tickets[1], bytes_of(11)));
  EXPECT_OK(await(calls[1]).status);
  EXPECT_FALSE(calls[0].done());
  EXPECT_EQ(b.reply(tickets[1], bytes_of(0)), Errc::invalid_argument);
  const int first = 10;
  Op borrowed;
  ASSERT_OK(b.reply(tickets[0], bytes_of(first), {.context = &borrowed, .borrow = true}));
  EXPECT_OK(await(calls[0]).status);
  EXPECT_EQ(await(borrowed).operation, Operation::reply);
  EXPECT_EQ(replies, (std::array{10, 11}));
}

TEST_P(Active, UnansweredCallsAreBoundedAndEndWithThePeer) {
  ASSERT_OK(b.set_handler(echo, [](ActiveMessage& call) { call.deferred = true; }));
  Op calls;
  for (std::size_t i = 0; i < max_open_calls; ++i)
    ASSERT_OK(a.call(to_b, echo, Bytes(), {}, {.context = &calls}));
  settle();
  EXPECT_EQ(a.call(to_b, echo, {}), Errc::busy);
  EXPECT_TRUE(b.close().ok());
  until([&] { return calls.completions.size() == max_open_calls; });
  EXPECT_EQ(calls.completions.back().status, &a == &b ? Errc::cancelled : Errc::peer_closed);
}

TEST_P(Active, AHandlerMayPostButNotNestProgress) {
  Op received;
  ASSERT_OK(a.receive(to_b, 5, MutableBytes(), {.context = &received}));
  ASSERT_OK(b.set_handler(echo, [&](ActiveMessage& call) {
    std::array<Completion, 1> scratch;
    EXPECT_TRUE(b.wait(scratch).empty());
    EXPECT_EQ(b.set_handler(echo, {}), Errc::invalid_argument);
    EXPECT_FALSE(b.close().ok());
    EXPECT_OK(b.inject(call.peer, 5, {}));
  }));
  EXPECT_OK(call(echo, {}).status);
  EXPECT_OK(await(received).status);
}

TEST_P(Active, NoHandlerRunsOnceCloseHasBegun) {
  connect();
  ASSERT_OK(b.set_handler(echo, [](ActiveMessage&) { ADD_FAILURE() << "it ran"; }));
  Op op;
  ASSERT_OK(a.call(to_b, echo, Bytes(), {}, {.context = &op}));
  (void)b.close();
  EXPECT_EQ(await(op).status, &a == &b ? Errc::cancelled : Errc::peer_closed);
}

TEST_P(Active, AReplyIsNotStuckBehindUnwantedMessages) {
  connect();
  for (int i = 0; i < 17'000; ++i)
    ASSERT_OK(insist([&] { return b.send(to_a, 1, Bytes(), {.quiet = true}); }));
  EXPECT_OK(call(echo, {}).status);
}

class Starting : public ProcessTest {
 protected:
  /// A call reaches a server with its own thread before `start` has set the handler.
  void is_answered_after(EndpointOptions options, Duration delay, const std::function<void(Node&)>& start) {
    options.settings = GetParam().settings;
    Node server(options);
    Node& client = open();
    const Peer peer = client.add_peer(server.address()).value();
    Op called;
    ASSERT_OK(client.call(peer, echo, Bytes(), {}, {.context = &called}));
    run_for(delay);
    EXPECT_FALSE(called.done());
    start(server);
    EXPECT_OK(await(called).status);
    Op refused;
    ASSERT_OK(client.call(peer, HandlerId{8}, Bytes(), {}, {.context = &refused}));
    EXPECT_EQ(await(refused).status, Errc::no_handler);
  }
};
ON_LINKS(Starting, links_named({"shm", "tcp"}));

TEST_P(Starting, ACallWaitsBrieflyForItsHandlerToBeSet) {
  is_answered_after({.background_progress = true}, 20ms,
                    [](Node& server) { ASSERT_OK(server.set_handler(echo, [](ActiveMessage&) {})); });
}

TEST_P(Starting, HeldCallsWaitUntilTheServerServes) {
  is_answered_after({.background_progress = true, .hold_calls = true}, 1200ms, [](Node& server) {
    ASSERT_OK(server.set_handler(echo, [](ActiveMessage&) {}));
    ASSERT_OK(server.serve());
  });
}

}  // namespace
}  // namespace sennit::test

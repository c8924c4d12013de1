// The engine alone: it is given frames and a time, and frames are expected of it.

#include "support/data.hpp"
#include "support/scripted.hpp"

namespace sennit::detail {
namespace {

using test::Buffer;

/// An engine with credit for four envelopes and 64 bytes, and one peer.
struct Rig : Scripted {
  Rig() : Scripted({.credit_bytes = 64, .credit_envelopes = 4, .sends_per_peer = 0}) {}

  void give(Bytes frame) {
    link->sink().on_frame(peer, frame);
    pass(0s);
  }
  void give_message(std::uint64_t tag, std::size_t size = 0) {
    Buffer frame(sizeof(wire::Header) + size);
    wire::write_header(frame.data(), wire::Kind::message, 0, tag, {});
    give(frame);
  }
  void give_pushed_rts(std::uint64_t tag, std::uint64_t size) {
    Buffer frame(sizeof(wire::Header) + sizeof(wire::Rts));
    store(wire::write_header(frame.data(), wire::Kind::rts, wire::Header::pushed, tag, {}),
          wire::Rts{size, 0, {}});
    give(frame);
  }
  /// The one frame written since the last call.
  template <typename Frame>
  Frame expect() {
    const std::vector<Buffer> frames = std::exchange(link->written, {});
    if (frames.size() != 1 || frames[0].size() != sizeof(Frame) || frames[0][0] != bytes_of(Frame{})[0]) {
      throw std::runtime_error("the engine did not write just the frame that was expected");
    }
    return load<Frame>(frames[0].data());
  }
};

class Credit : public testing::Test, protected Rig {};

TEST_F(Credit, AStarvedSenderSaysSoOnceAndResumesWhenPaid) {
  for (int i = 0; i < 4; ++i) ASSERT_OK(engine.inject(peer, 1, {}, {}));
  link->written.clear();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(engine.inject(peer, 1, {}, {}), Errc::busy);
  EXPECT_EQ(expect<wire::Starved>().needs, wire::Starved::for_envelopes);
  EXPECT_FALSE(engine.take_relief());
  give(bytes_of(wire::Credit{.envelopes = 1}));
  EXPECT_TRUE(engine.take_relief());
  EXPECT_OK(engine.inject(peer, 1, {}, {}));
}

TEST_F(Credit, AnOverdraftIsGrantedOnlyWhileAReceiveWaits) {
  for (int i = 0; i < 4; ++i) give_message(1);
  give(bytes_of(wire::Starved{.needs = wire::Starved::for_envelopes}));
  pass(1h);
  EXPECT_TRUE(link->written.empty());
  ASSERT_OK(engine.receive(peer, 2, {}, {}));
  pass(1s);
  EXPECT_EQ(expect<wire::Credit>().envelopes, 4U);
}

TEST_F(Credit, NoOverdraftIsGrantedWhileTheSendersBytesAreOnTheirWay) {
  Buffer buffer(8);
  ASSERT_OK(engine.receive(peer, 2, std::array{MutableBytes(buffer)}, {}));
  ASSERT_OK(engine.receive(peer, 3, {}, {}));
  give_pushed_rts(2, buffer.size());
  EXPECT_EQ(expect<wire::Credit>().envelopes, 1U);
  for (int i = 0; i < 4; ++i) give_message(1);
  give(bytes_of(wire::Starved{.needs = wire::Starved::for_envelopes, .grants_seen = 1}));
  for (int i = 0; i < 3; ++i) pass(1s);
  EXPECT_TRUE(link->written.empty());
  link->sink().copy_slice(peer, {wire::pushed_transfer, 0}, test::pattern(buffer.size()));
  pass(1s);
  EXPECT_EQ(expect<wire::Credit>().envelopes, 4U);
}

TEST_F(Credit, AComplaintThatCrossedAGrantIsIgnored) {
  ASSERT_OK(engine.receive(peer, 1, {}, {}));
  ASSERT_OK(engine.receive(peer, 2, {}, {}));
  give_message(1);
  EXPECT_EQ(expect<wire::Credit>().envelopes, 1U);
  give(bytes_of(wire::Starved{.needs = wire::Starved::for_envelopes, .grants_seen = 0}));
  pass(1h);
  EXPECT_TRUE(link->written.empty());
}

TEST_F(Credit, APushedMessageIsPaidBackOnlyWhenItIsReceived) {
  const Buffer message = test::pattern(60);
  give_pushed_rts(1, message.size());
  link->sink().copy_slice(peer, {wire::pushed_transfer, 0}, message);
  pass(1h);
  EXPECT_TRUE(link->written.empty());
  Buffer buffer(message.size());
  ASSERT_OK(engine.receive(peer, 1, std::array{MutableBytes(buffer)}, {}));
  pass(0s);
  EXPECT_EQ(expect<wire::Credit>().bytes, message.size());
  EXPECT_TRUE(test::same(buffer, message));
}

TEST_F(Credit, APeerThatPushesPastItsCreditIsGivenUp) {
  give_pushed_rts(1, 65);
  EXPECT_TRUE(link->disconnected);
}

TEST(Farewell, DoesNotConfirmAMessageThatWasCutShort) {
  Rig rig;
  rig.give_message(1);
  rig.give_pushed_rts(1, 60);
  rig.link->sink().copy_slice(rig.peer, {wire::pushed_transfer, 0}, Buffer(59));
  EXPECT_TRUE(rig.engine.begin_close(true).advance(rig.now));
  EXPECT_EQ(rig.expect<wire::Goodbye>().messages_received, 1U);
}

TEST(Exit, LeavesNoBufferThatAReceiverCouldStillPull) {
  Rig rig;
  const Buffer message(10'000);
  ASSERT_OK(rig.engine.send(rig.peer, 1, message, {.level = Level::delivered}));
  const auto rts = load<wire::Rts>(&rig.link->written.back()[sizeof(wire::Header)]);
  const auto* guard = std::bit_cast<const std::byte*>(rts.buffer.guard_address);
  ASSERT_EQ(load<std::uint64_t>(guard), rts.buffer.guard);
  rig.give(bytes_of(wire::Cts{.send = rts.send, .size = message.size()}));
  (void)rig.engine.begin_close(false);
  EXPECT_NE(load<std::uint64_t>(guard), rts.buffer.guard);
}

TEST(Frames, APeerThatBreaksTheProtocolIsDroppedAndItsOperationsFail) {
  const std::vector<std::function<void(Rig&)>> offences{
      [](Rig& rig) { rig.give({}); },
      [](Rig& rig) { rig.give(Buffer(40, std::byte{0xff})); },
      [](Rig& rig) { rig.give(bytes_of(wire::Ack{}).first(12)); },
      [](Rig& rig) { rig.give(bytes_of(wire::Ack{.count = 1})); },
      [](Rig& rig) { rig.give(bytes_of(wire::Credit{.bytes = ~0ULL})); },
      [](Rig& rig) { rig.give_message(1, 65); },
      [](Rig& rig) {  // It calls and calls, and gives no credit for the answers.
        for (int i = 0; i < 10'000 && !rig.link->disconnected; ++i)
          rig.give(bytes_of(wire::Header{wire::Kind::message, wire::Header::call, 0, 0, 0}));
      },
      [](Rig& rig) {
        static const Buffer message(10'000);
        ASSERT_OK(rig.engine.send(rig.peer, 1, message, {}));
        const auto rts = load<wire::Rts>(&rig.link->written.back()[sizeof(wire::Header)]);
        rig.give(bytes_of(wire::Cts{.send = rts.send, .size = message.size() + 1}));
      }};
  for (std::size_t i = 0; i < offences.size(); ++i) {
    Rig rig;
    ASSERT_OK(rig.engine.receive(rig.peer, 9, {}, {}));
    offences[i](rig);
    std::array<Completion, 4> scratch;
    const std::span<Completion> ended = rig.engine.completions().pop(scratch);
    EXPECT_FALSE(ended.empty()) << "offence " << i;
    for (const Completion& done : ended) EXPECT_EQ(done.status, Errc::protocol_error) << "offence " << i;
  }
}

}  // namespace
}  // namespace sennit::detail

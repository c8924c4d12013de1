#include "faults/injection.hpp"
#include "support/child.hpp"

namespace sennit::test {
namespace {

class SecondClose : public ProcessTest {};
ON_LINKS(SecondClose, links_named({"shm", "tcp"}));

TEST_P(SecondClose, StillReportsALostMessageAfterOneThatRanOutOfMemory) {
  Child receiver([&](const Line& line) {
    const Node node(GetParam().settings);
    line.write(node.address().bytes());
    line.await_signal();
  });
  std::array<std::byte, Address::size> address{};
  receiver.read(address);
  receiver.stop();

  const Buffer message(never_eager);
  const auto seen = std::make_unique<Observations>();
  int spared = 0;
  do {
    Node sender(GetParam().settings, {{"SENNIT_LOG", "off"}});
    Op sent;
    ASSERT_OK(sender.send(sender.add_peer(Address::from_bytes(address).value()).value(), 1, message,
                          {.context = &sent}));
    seen->failures = 0;
    begin_injection({.site = {"malloc"}, .error = ENOMEM, .spared = spared++, .everywhere = true}, *seen);
    const bool first = sender.close(1ms).ok();
    end_injection();
    SCOPED_TRACE(testing::Message() << "allocation " << spared);
    EXPECT_FALSE(first);
    EXPECT_FALSE(sender.close(1ms).ok());
    sender.turn();
    ASSERT_EQ(sent.completions.size(), 1U);
    EXPECT_NE(sent.completions[0].status, Errc::ok);
  } while (seen->failures > 0);
  EXPECT_GT(spared, 1);
}

}  // namespace
}  // namespace sennit::test

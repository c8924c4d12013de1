// A ring that has no room even for the protocol's own frames.

#include "support/node.hpp"

namespace sennit::test {
namespace {

class FullRing : public PairTest {};
ON_LINKS(FullRing, links_named({"shm"}));

TEST_P(FullRing, ACloseThatTimesOutIsNotTakenForADeath) {
  connect();
  Op watched;
  ASSERT_OK(b.watch(to_a, &watched));
  // Each of these needs an answer, and the answers take the room that messages leave.
  constexpr int offers = 200;
  const Buffer message = pattern(never_eager);
  Op others;
  for (int i = 0; i < offers; ++i) ASSERT_OK(b.send(to_a, 1, message, {.context = &others}));
  for (int i = 0; i < 1000; ++i) ASSERT_OK(a.send(to_b, 2, Bytes(message).first(1000), {.context = &others}));
  for (int i = 0; i < offers; ++i) ASSERT_OK(a.receive(to_b, 1, MutableBytes(), {.context = &others}));
  for (int polls = 0; polls < offers; ++polls) a.turn();
  (void)a.close(Duration::zero());
  EXPECT_EQ(await(watched).status, Errc::peer_closed);
}

}  // namespace
}  // namespace sennit::test

// Which link a peer gets, and what the log says of it.

#include <gmock/gmock.h>

#include "process/exchanges.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

class Links : public Exchanges {};

TEST_F(Links, OneEndpointUsesThemAllAtOnceAndSaysWhy) {
  testing::internal::CaptureStderr();
  Node& node = add({{"SENNIT_LOG", "info"}, {"SENNIT_LINKS", "shm,tcp"}});
  std::map<std::string, Node*> peers{{"self", &node},
                                     {"shm", &add({{"SENNIT_LINKS", "shm,tcp"}})},
                                     {"tcp", &add({{"SENNIT_LINKS", "tcp"}})}};
  for (const auto& [link, other] : peers) {
    const Peer peer = node.add_peer(other->address()).value();
    EXPECT_EQ(node.link_to(peer), "");
    EXPECT_OK(node.inject(peer, 1, {}));
    until([other = other] { return other->probe(any_peer, 1).ok(); });
    EXPECT_EQ(node.link_to(peer), link);
  }
  EXPECT_TRUE(node.close().ok());
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, HasSubstr("uses self: it is this endpoint"));
  EXPECT_THAT(log, HasSubstr("uses shm: it is on this host"));
  EXPECT_THAT(log, testing::ContainsRegex(
                       "uses tcp: dialling 127.0.0.1:[0-9]+; not shm, as the peer does not offer it"));
  EXPECT_THAT(log, HasSubstr("closed after sending 3 messages: self 1, shm 1, tcp 1"));
}

TEST_F(Links, APeerWithNoneInCommonIsRefusedWithEachReason) {
  Node& node = add({{"SENNIT_LINKS", "shm"}});
  const Status refused = node.inject(node.add_peer(add({{"SENNIT_LINKS", "tcp"}}).address()).value(), 1, {});
  EXPECT_EQ(refused, Errc::peer_unreachable);
  EXPECT_THAT(refused.message(), HasSubstr("not shm, as the peer does not offer it"));
  EXPECT_THAT(refused.message(), HasSubstr("not tcp, as SENNIT_LINKS leaves it out"));
}

}  // namespace
}  // namespace sennit::test

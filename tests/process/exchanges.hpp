#pragma once

#include <gmock/gmock.h>

#include "support/network.hpp"

namespace sennit::test {

/// For tests of whether, and over what, two endpoints can talk.
class Exchanges : public testing::Test, protected Nodes {
 protected:
  /// Sends a small and a large message, and receives the same from the peer.
  void exchange(Node& node, Peer peer) {
    for (const std::size_t size : {8, 300'000}) {
      const Buffer message = pattern(size);
      Buffer buffer(size);
      Op sent;
      Op received;
      ASSERT_OK(node.receive(peer, 1, buffer, {.context = &received}));
      ASSERT_OK(node.send(peer, 1, message, {.context = &sent, .level = Level::delivered}));
      EXPECT_OK(await(received).status);
      EXPECT_OK(await(sent).status);
      EXPECT_TRUE(same(buffer, message));
    }
  }

  /// One process's half of an exchange.
  void meet_over(std::string_view link, const Line& line, Settings settings = {}) {
    Node& node = add(std::move(settings), {{"SENNIT_LINKS", "shm,tcp"}});
    const Peer peer = line.meet(node);
    exchange(node, peer);
    EXPECT_EQ(node.link_to(peer), link);
    EXPECT_TRUE(node.close().ok());
  }
};

}  // namespace sennit::test

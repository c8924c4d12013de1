#pragma once

#include <gmock/gmock.h>

#include "network/relay.hpp"
#include "support/network.hpp"

namespace sennit::test {

class Traffic : protected Nodes {
 protected:
  /// Sends a message between two nodes of this process, and checks it. Its buffer is overwritten as soon as
  /// the send has ended.
  void deliver(Node& from, Peer to, Node& receiver, std::size_t size,
               const std::function<void()>& meanwhile = {}) {
    Buffer message = pattern(size, ++count_);
    Buffer room(size);
    Op sent;
    Op received;
    ASSERT_OK(receiver.receive(any_peer, 1, room, {.context = &received}));
    ASSERT_OK(insist([&] { return from.send(to, 1, message, {.context = &sent}); }));
    until([&] {
      if (sent.done()) message.assign(message.size(), std::byte{0xee});
      if (meanwhile) meanwhile();
      return sent.done() && (received.done() || sent.completions[0].status != Errc::ok);
    });
    ASSERT_OK(await(sent).status);
    ASSERT_OK(await(received).status);
    ASSERT_TRUE(same(room, pattern(size, count_)));
  }

  /// Between two processes, in both directions.
  void trade(Node& node, Peer peer, std::size_t size) {
    const Buffer message = pattern(size, ++count_);
    Buffer room(size);
    Op sent;
    Op received;
    ASSERT_OK(node.receive(peer, 1, room, {.context = &received}));
    ASSERT_OK(node.send(peer, 1, message, {.context = &sent, .level = Level::delivered}));
    until([&] { return node.turn(1ms), sent.done() && received.done(); });
    ASSERT_OK(await(sent).status);
    ASSERT_OK(await(received).status);
    ASSERT_TRUE(same(room, message));
  }

 private:
  std::uint64_t count_ = 0;
};

inline const Settings over_tcp{{"SENNIT_LINKS", "tcp"}};
inline const Settings with_key{{"SENNIT_KEY", "open sesame"}};

}  // namespace sennit::test

// Many TCP peers within the usual limit on descriptors.

#include <sys/resource.h>
#include <unistd.h>

#include "support/child.hpp"

namespace sennit::test {
namespace {

class TcpScale : public testing::Test, protected Nodes {};

TEST_F(TcpScale, AUserWithTheUsualDescriptorsHas255PeersThatAllDialAtOnce) {
  constexpr std::size_t peers = 255;
  constexpr std::size_t processes = 5;
  const Settings settings{{"SENNIT_LINKS", "tcp"}};
  const Buffer message = pattern(100);
  const auto become_a_user = [] {
    const rlimit usual{1024, 1024};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
    ASSERT_TRUE(geteuid() != 0 || setuid(54321) == 0);
  };
  // No side polls before all have sent, so that every pair has two connections.
  const auto all_to_all = [&](const std::vector<std::pair<Node*, Peer>>& pairs,
                              const std::function<void()>& barrier) {
    std::vector<Buffer> buffers(pairs.size(), Buffer(message.size()));
    Op all;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const auto [node, peer] = pairs[i];
      ASSERT_OK(node->receive(peer, 1, buffers[i], {.context = &all}));
      ASSERT_OK(node->send(peer, 1, message, {.context = &all, .level = Level::delivered}));
    }
    barrier();
    until([&] { return all.completions.size() == 2 * pairs.size(); });
    for (const Completion& done : all.completions) EXPECT_OK(done.status);
    for (const Buffer& buffer : buffers) EXPECT_TRUE(same(buffer, message));
  };
  Child hub([&](const Line&) {
    std::list<Child> others;
    for (std::size_t i = 0; i < processes; ++i) {
      others.emplace_back([&](const Line& line) {
        std::vector<std::pair<Node*, Peer>> pairs;
        while (pairs.size() < peers / processes) {
          Node& node = add(settings);
          pairs.emplace_back(&node, line.meet(node));
        }
        all_to_all(pairs, [&] { line.signal(), line.await_signal(); });
        until([&] { return line.readable(); });
      });
    }
    become_a_user();
    Node& node = add(settings);
    std::vector<std::pair<Node*, Peer>> pairs;
    for (const Child& other : others) {
      for (std::size_t i = 0; i < peers / processes; ++i) pairs.emplace_back(&node, other.meet(node));
    }
    all_to_all(pairs, [&] {
      for (const Child& other : others) other.await_signal(), other.signal();
    });
    EXPECT_TRUE(node.close().ok());
    for (const Child& other : others) other.signal();
    for (Child& other : others) EXPECT_TRUE(other.succeeds());
  });
  EXPECT_TRUE(hub.succeeds());
}

}  // namespace
}  // namespace sennit::test

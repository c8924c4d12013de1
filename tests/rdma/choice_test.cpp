// Which link a peer gets on a host that has RDMA devices.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rdma/guest.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

class RdmaChoice : public InGuest<testing::Test>, protected Nodes {
 protected:
  /// Returns the link that has carried a large message.
  std::string send_between(Node& from, Node& to, Bytes message = pattern(4 << 20)) {
    Buffer buffer(message.size());
    const Peer peer = from.add_peer(to.address()).value();
    Op sent;
    Op received;
    EXPECT_OK(to.receive(any_peer, 1, buffer, {.context = &received}));
    EXPECT_OK(from.send(peer, 1, message, {.context = &sent}));
    EXPECT_OK(await(sent).status);
    EXPECT_OK(await(received).status);
    EXPECT_TRUE(same(buffer, message));
    return std::string(from.link_to(peer));
  }

  static void with_locked_memory(rlim_t bytes, const std::function<void()>& body) {
    Child child([&](const Line&) {
      const rlimit limit{bytes, bytes};
      ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
      ASSERT_EQ(setuid(65534), 0);  // Root has no limit.
      body();
    });
    EXPECT_TRUE(child.succeeds());
  }
};

TEST_F(RdmaChoice, IsTheBestThatBothSidesHave) {
  Node& node = add();
  for (const auto& [links, best] :
       Settings{{"shm,rc,ud,tcp", "shm"}, {"rc,ud,tcp", "rc"}, {"ud,tcp", "ud"}, {"tcp", "tcp"}}) {
    EXPECT_EQ(send_between(node, add({{"SENNIT_LINKS", links}})), best);
    EXPECT_EQ(send_between(add({{"SENNIT_LINKS", links}}), node), best);
  }
}

TEST_F(RdmaChoice, IsOfiIfBothSidesNameAProvider) {
  const Settings remote{{"SENNIT_LINKS", "^shm"}};
  const Settings named{{"SENNIT_OFI_PROVIDER", "tcp"}};
  Node& node = add(remote, named);
  EXPECT_EQ(send_between(node, add(remote, named)), "ofi");
  EXPECT_EQ(send_between(node, add(remote)), "rc");
}

TEST_F(RdmaChoice, IsUdOnceEitherSideHasItsFillOfRcPeers) {
  const Settings remote{{"SENNIT_LINKS", "rc,ud,tcp"}};
  Node& node = add(remote, {{"SENNIT_RC_PEERS", "2"}});
  EXPECT_EQ(send_between(node, add(remote)), "rc");
  EXPECT_EQ(send_between(add(remote), node), "rc");
  EXPECT_EQ(send_between(node, add(remote)), "ud");
  EXPECT_EQ(send_between(add(remote), node), "ud");
}

TEST_F(RdmaChoice, IsTcpIfTheDevicesCannotReachEachOther) {
  const Settings first{{"SENNIT_RDMA_DEVICE", "rxe0"}};
  const Settings second{{"SENNIT_RDMA_DEVICE", " RXE1:1\n"}};
  const Settings remote{{"SENNIT_LINKS", "rc,ud,tcp"}};
  // After this the addresses are resolved, so only the probe can tell.
  EXPECT_EQ(send_between(add(remote, first), add(remote, second)), "rc");
  shell("tc qdisc add dev veth0 root netem loss 100%");
  testing::internal::CaptureStderr();
  EXPECT_EQ(send_between(add(remote, first), add(remote, second)), "tcp");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("not rc, as nothing sent that way is acknowledged"));
  shell("tc qdisc del dev veth0 root");
}

TEST_F(RdmaChoice, ADeviceThatIsNotThereIsRefusedWithThoseThatAre) {
  EXPECT_THAT(Endpoint::open({.settings = {{"SENNIT_RDMA_DEVICE", "mlx5_0"}}}).status().message(),
              HasSubstr("rxe0:1, rxe1:1"));
}

TEST_F(RdmaChoice, IsTcpWithOneWarningIfTooLittleMemoryMayBeLocked) {
  with_locked_memory(64 << 10, [&] {
    const Settings remote{{"SENNIT_LINKS", "rc,ud,tcp"}};
    testing::internal::CaptureStderr();
    Node& node = add(remote);
    const std::string log = testing::internal::GetCapturedStderr();
    EXPECT_THAT(log, HasSubstr("ulimit -l"));
    EXPECT_EQ(std::ranges::count(log, '\n'), 1) << log;
    EXPECT_EQ(send_between(node, add(remote, {{"SENNIT_LOG", "off"}})), "tcp");
    EXPECT_THAT(Endpoint::open({.settings = {{"SENNIT_LINKS", "rc"}}}).status().message(),
                HasSubstr("ulimit -l"));
  });
}

TEST_F(RdmaChoice, StaysRcIfOnlyARegionCannotBeLocked) {
  with_locked_memory(4 << 20, [&] {
    const Settings rc{{"SENNIT_LINKS", "rc"}, {"SENNIT_LOG", "info"}, {"SENNIT_RDMA_DEVICE", "rxe0"}};
    testing::internal::CaptureStderr();
    Node& from = add(rc);
    Node& to = add(rc);
    const MutableBytes message = from.allocate(4 << 20).value().memory;
    // The first is offered before there is a connection to lend it to.
    for (int i = 0; i < 2; ++i) EXPECT_EQ(send_between(from, to, message), "rc");
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("its bytes will be copied"));
  });
}

}  // namespace
}  // namespace sennit::test

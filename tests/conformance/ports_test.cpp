#include <gmock/gmock.h>

#include "support/node.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

class Ports : public testing::TestWithParam<LinkCase>, protected Nodes {
 protected:
  Node& open(Settings more = {}, const std::string& listen = {}) {
    more.insert(GetParam().settings.begin(), GetParam().settings.end());
    return add_with({.settings = std::move(more), .peer_events = !listen.empty(), .listen = listen});
  }
  Peer name(Node& client, const std::string& where) {
    return client.add_peer(Address::resolve(where).value()).value();
  }
  Errc send(Node& from, Peer to) {
    Op sent;
    const Status posted = from.send(to, 1, bytes_of(sent), {.context = &sent, .level = Level::delivered});
    return posted ? await(sent).status : posted.code();
  }
  /// What a send that fails logs.
  std::string refusal(Node& from, Peer to, Errc expected = Errc::peer_unreachable) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(send(from, to), expected);
    return testing::internal::GetCapturedStderr();
  }

  const std::string port = free_port();
};
ON_LINKS(Ports, links_between_processes());

TEST_P(Ports, AServerRestartsAtOnceAtThePortThatTheKernelHadPicked) {
  Node& server = open({}, "127.0.0.1:0");
  const std::string picked = server.address().location();
  Node& client = open();
  ASSERT_OK(send(client, name(client, picked)));
  server.abort();
  run_for(20ms);
  EXPECT_OK(Endpoint::open({.settings = GetParam().settings, .listen = picked}).status());
}

TEST_P(Ports, AServerLearnsOfItsClientsAndAnswersEach) {
  Node& server = open({}, port);
  for (int i = 0; i < 3; ++i) {
    Node& client = open();
    const Peer named = name(client, port);
    Op asked;
    Op answered;
    ASSERT_OK(client.receive(named, 2, MutableBytes(), {.context = &answered}));
    ASSERT_OK(client.inject(named, 1, {}));
    ASSERT_OK(server.receive(any_peer, 1, MutableBytes(), {.context = &asked}));
    const Peer source = await(asked).peer;
    EXPECT_EQ(server.address_of(source).value(), client.address());
    ASSERT_OK(server.inject(source, 2, {}));
    EXPECT_EQ(await(answered).peer, named);
    EXPECT_EQ(client.link_to(named), GetParam().link);
    EXPECT_EQ(client.add_peer(server.address()).value(), named);

    EXPECT_TRUE(client.close().ok());
    until([&] { return server.strays.size() == 2; });
    const auto events = std::exchange(server.strays, {});
    EXPECT_EQ(std::pair(events[0].operation, events[0].peer), std::pair(Operation::peer_joined, source));
    EXPECT_EQ(std::tuple(events[1].operation, events[1].peer, events[1].status),
              std::tuple(Operation::peer_left, source, Errc::peer_closed));
  }
}

TEST_P(Ports, AClientMayStartBeforeItsServer) {
  Node& client = open();
  Op sent;
  ASSERT_OK(client.send(name(client, port), 1, Bytes(), {.context = &sent, .level = Level::delivered}));
  run_for(300ms);
  EXPECT_FALSE(sent.done());
  open({}, port);
  EXPECT_OK(await(sent).status);
}

TEST_P(Ports, AClientGivesUpAtItsDeadlineAndSaysWhy) {
  Node& client = open({{"SENNIT_CONNECT_TIMEOUT", "100ms"}});
  EXPECT_THAT(refusal(client, name(client, port), Errc::peer_died),
              testing::AllOf(HasSubstr("SENNIT_CONNECT_TIMEOUT"), HasSubstr("refused")));
}

TEST_P(Ports, AServerThatRestartsIsANewPeer) {
  Node& client = open();
  Node& first = open({}, port);
  const Peer old = name(client, port);
  ASSERT_OK(send(client, old));
  EXPECT_TRUE(first.close().ok());
  open({}, port);
  EXPECT_EQ(send(client, old), Errc::peer_closed);
  const Peer fresh = name(client, port);
  EXPECT_NE(fresh, old);
  EXPECT_OK(send(client, fresh));
}

TEST_P(Ports, APortAndAnAddressNameOnePeer) {
  Node& server = open({}, port);
  Node& client = open();
  const Peer known = client.add_peer(server.address()).value();
  ASSERT_OK(send(client, known));
  const Peer named = name(client, port);
  Op received;
  Op watched;
  ASSERT_OK(client.receive(named, 2, MutableBytes(), {.context = &received}));
  ASSERT_OK(client.watch(named, &watched));
  EXPECT_OK(send(client, named));
  ASSERT_OK(server.inject(server.add_peer(client.address()).value(), 2, {}));
  EXPECT_EQ(await(received).peer, known);
  EXPECT_TRUE(server.close().ok());
  EXPECT_EQ(await(watched).status, Errc::peer_closed);
}

TEST_P(Ports, OnlyTheSameJobKeyGetsIn) {
  Node& server = open({{"SENNIT_KEY", "Open Sesame"}}, port);
  Node& friendly = open({{"SENNIT_KEY", " Open Sesame\n"}});
  EXPECT_OK(send(friendly, name(friendly, port)));
  for (const char* key : {"open sesame", ""}) {
    Node& client = open({{"SENNIT_KEY", key}});
    const std::string said = refusal(client, name(client, port));
    EXPECT_THAT(said, testing::AllOf(HasSubstr("SENNIT_KEY"), testing::Not(HasSubstr("esame"))));
    EXPECT_THAT(client.inject(client.add_peer(server.address()).value(), 1, {}).message(),
                HasSubstr("SENNIT_KEY"));
  }
  EXPECT_EQ(server.strays.size(), 1U);
}

TEST_P(Ports, AnEndpointThatDoesNotListenIsNotFoundByItsPort) {
  if (GetParam().link != "tcp") GTEST_SKIP() << "the port is the same code on every link that has one";
  const Node& other = open();
  Node& client = open();
  EXPECT_THAT(refusal(client, name(client, other.address().location())), HasSubstr("not opened to listen"));
}

TEST_P(Ports, AListenerThatCannotOpenSaysWhy) {
  const auto failure = [](std::string listen) {
    return std::string(Endpoint::open({.listen = std::move(listen)}).status().message());
  };
  EXPECT_THAT(failure(port.substr(port.find(':'))), HasSubstr("SENNIT_LISTEN_WITHOUT_KEY"));
  open({}, port);
  EXPECT_THAT(failure(port), HasSubstr(port + ": Address already in use"));
  EXPECT_THAT(failure("7000"), HasSubstr("host:port"));
}

}  // namespace
}  // namespace sennit::test

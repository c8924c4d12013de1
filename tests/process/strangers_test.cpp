// Connections to and from things that are not this Sennit.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process/exchanges.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

const std::string future_hello("SENNIT\x09\0", 8);

class Strangers : public Exchanges {
 protected:
  static int socket_at(const std::string& location, int (*action)(int, const sockaddr*, socklen_t)) {
    const auto port = static_cast<std::uint16_t>(std::stoi(location.substr(location.rfind(':') + 1)));
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    EXPECT_EQ(action(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    return fd;
  }
  int say(const Node& to, const std::string& words) {
    const int fd = socket_at(to.address().location(), ::connect);
    EXPECT_EQ(write(fd, words.data(), words.size()), std::ssize(words));
    return fd;
  }
  /// What is said before the connection is dropped.
  std::string answer_on(int fd) {
    std::string answer(200, '\0');
    ssize_t size = 0;
    until([&] {
      return (size = recv(fd, answer.data(), answer.size(), MSG_DONTWAIT)) >= 0 || errno != EAGAIN;
    });
    close(fd);
    return answer.substr(0, static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }
};

TEST_F(Strangers, AreDroppedAndCountedWhileTrafficGoesOn) {
  const std::string log = stderr_of([&] {
    Node& node = add({{"SENNIT_LINKS", "tcp"}, {"SENNIT_LOG", "info"}, {"SENNIT_UNREACHABLE_TIMEOUT", "3s"}});
    Node& peer = add({{"SENNIT_LINKS", "tcp"}});
    close(say(node, ""));
    std::vector<int> strangers;
    for (const std::string& words : {std::string(), std::string("SEN"), std::string("GET / HTTP/1.0\r\n\r\n"),
                                     "SENNIT\x08" + std::string(400, '\0')}) {
      strangers.push_back(say(node, words));
      ASSERT_OK(peer.inject(peer.add_peer(node.address()).value(), strangers.size(), {}));
      until([&] { return node.probe(any_peer, strangers.size()).ok(); });
    }
    for (const int stranger : strangers) EXPECT_EQ(answer_on(stranger), "");
  });
  EXPECT_THAT(log, HasSubstr("turned away a TCP connection (5 so far)"));
}

TEST_F(Strangers, ADiallerFromAFutureReleaseIsToldThisOnesVersion) {
  EXPECT_THAT(answer_on(say(add({{"SENNIT_LINKS", "tcp"}}), future_hello)),
              testing::StartsWith(std::string("SENNIT\x08\0", 8)));
}

TEST_F(Strangers, AServerFromAFutureReleaseIsRefusedWithBothVersions) {
  const std::string port = free_port();
  const int listener = socket_at(port, bind);
  ASSERT_EQ(listen(listener, 1), 0);
  Node& client = add();
  Op watched;
  ASSERT_OK(client.watch(client.add_peer(Address::resolve(port).value()).value(), &watched));
  run_for(20ms);
  const int server = accept(listener, nullptr, nullptr);
  ASSERT_EQ(write(server, future_hello.data(), future_hello.size()), 8);
  EXPECT_THAT(stderr_of([&] { EXPECT_EQ(await(watched).status, Errc::peer_unreachable); }),
              HasSubstr("it speaks protocol 9 and this library speaks 8"));
  for (const int fd : {server, listener}) close(fd);
}

}  // namespace
}  // namespace sennit::test

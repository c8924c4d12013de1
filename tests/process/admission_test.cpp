// Who can reach an endpoint, and whom a server lets in.

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>

#include "process/exchanges.hpp"
#include "process/refused_calls.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

constexpr uid_t another_user = 54321;

class Admission : public Exchanges {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  }

  /// How a message from `user` to a server of root's ends. `confine` runs in the server's process first.
  void expect_visit(
      uid_t user, Errc expected, const Settings& server_settings = {}, const Settings& client_settings = {},
      const std::function<void()>& confine = [] {}, const std::string& port = free_port()) {
    Child server([&](const Line& line) {
      confine();
      Node& node = add_with({.settings = server_settings, .listen = port});
      line.signal();
      until([&] { return node.turn(10ms), line.readable(); });
      EXPECT_EQ(node.probe(any_peer, 1).ok(), expected == Errc::ok);
    });
    server.await_signal();
    Child client([&](const Line&) {
      std::string log;
      ASSERT_EQ(setuid(user), 0);
      Node& node = add_with(
          {.settings = client_settings, .log = [&](LogLevel, std::string_view line) { log += line; }});
      Op sent;
      ASSERT_OK(node.send(node.add_peer(Address::resolve(port).value()).value(), 1, Bytes(),
                          {.context = &sent, .level = Level::delivered}));
      EXPECT_EQ(await(sent).status, expected);
      EXPECT_EQ(log.find("SENNIT_LISTEN_WITHOUT_KEY") != std::string::npos, expected != Errc::ok) << log;
    });
    EXPECT_TRUE(client.succeeds());
    server.signal();
    EXPECT_TRUE(server.succeeds());
  }
  void expect_only_its_own_user(const std::function<void()>& confine, const std::string& port = free_port()) {
    expect_visit(0, Errc::ok, {}, {}, confine, port);
    expect_visit(another_user, Errc::peer_unreachable, {}, {}, confine, port);
  }
};

void do_without_sock_diag() { refuse_call(SYS_socket, 2, NETLINK_SOCK_DIAG, EPROTONOSUPPORT); }

TEST_F(Admission, AServerWithoutAKeyServesOnlyItsOwnUser) {
  on_own_host([&] {
    for (const char* port : {"127.0.0.1:7000", "127.0.0.2:7000", "[::1]:7000"}) {
      expect_only_its_own_user([] {}, port);
      expect_only_its_own_user(do_without_sock_diag, port);
    }
  });
}

TEST_F(Admission, TheOwnerMayLetOtherUsersIn) {
  expect_visit(another_user, Errc::ok, {{"SENNIT_LISTEN_WITHOUT_KEY", "on"}});
  expect_visit(another_user, Errc::ok, {{"SENNIT_KEY", "open sesame"}}, {{"SENNIT_KEY", "open sesame"}});
}

TEST_F(Admission, UsersAreToldApartInAUserNamespace) {
  const auto as = [](const char* map) {
    return [map] {
      ASSERT_EQ(unshare(CLONE_NEWUSER), 0);
      ASSERT_TRUE(std::ofstream("/proc/self/uid_map") << map << std::flush);
    };
  };
  on_own_host([&] {
    expect_only_its_own_user(as("1000 0 1"));
    // Here the server's own number is the one that every unmapped user shows as.
    expect_visit(another_user, Errc::peer_unreachable, {}, {}, as("65534 0 1"));
  });
}

class Listening : public Exchanges {
 protected:
  static bool accepts_at(const char* ip, const Node& node) {
    const std::string location = node.address().location();
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(location.substr(location.rfind(':') + 1))));
    inet_pton(AF_INET, ip, &address.sin_addr);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    const bool accepted = connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    close(fd);
    return accepted;
  }
  static void on_host_with_two_networks(const std::function<void()>& body) {
    on_own_host([&] {
      shell(
          "ip link add eth0 type veth peer name ib0 && ip link set eth0 up && ip link set ib0 up && "
          "ip address add 192.0.2.1/24 dev eth0 && ip address add 192.0.2.2/24 dev eth0 && "
          "ip address add 2001:db8::1/64 dev eth0 && ip address add 198.51.100.1/24 dev ib0");
      body();
    });
  }
};

TEST_F(Listening, IsOnlyAtTheInterfacesThatAreNamed) {
  on_host_with_two_networks([&] {
    for (const char* interfaces : {"eth0", "eth*", "^ib0,lo", "192.0.2.0/24"}) {
      for (const char* listen : {"", ":0"}) {
        const Settings settings{{"SENNIT_INTERFACES", interfaces}, {"SENNIT_LINKS", "tcp"}};
        Node& node = add_with({.settings = settings, .listen = listen});
        EXPECT_TRUE(accepts_at("192.0.2.1", node) && accepts_at("192.0.2.2", node)) << interfaces;
        EXPECT_FALSE(accepts_at("198.51.100.1", node) || accepts_at("127.0.0.1", node)) << interfaces;
        Node& neighbour = add({{"SENNIT_LINKS", "tcp"}});
        ASSERT_OK(neighbour.inject(neighbour.add_peer(node.address()).value(), 1, {}));
        until([&] { return node.probe(any_peer, 1).ok(); });
      }
    }
  });
}

TEST_F(Listening, WarnsOfAMisspeltInterfaceInAList) {
  on_host_with_two_networks([&] {
    std::string log;
    const Node node(EndpointOptions{.settings = {{"SENNIT_INTERFACES", "eht0,ib0"}},
                                    .log = [&](LogLevel, std::string_view line) { log += line; }});
    EXPECT_THAT(log, HasSubstr("did you mean eth0?"));
  });
}

}  // namespace
}  // namespace sennit::test

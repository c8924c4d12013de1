// What a job key does for the bytes on a link.

#include "network/traffic.hpp"

namespace sennit::test {
namespace {

class Encryption : public testing::Test, protected Traffic {
 protected:
  static bool shows(const Buffer& capture, Bytes secret) {
    return std::search(capture.begin(), capture.end(), secret.begin(), secret.end()) != capture.end();
  }

  /// Whether messages of several sizes, or their sender's address, can be found on the link.
  bool leaks(const Settings& settings) {
    Node& a = add(over_tcp, settings);
    Node& b = add(over_tcp, settings);
    Relay relay({b.address().location()});
    const Peer peer = a.add_peer(relay.in_front_of(b)).value();
    std::vector<Buffer> secrets{Buffer(&a.address().bytes()[16], &a.address().bytes()[28])};
    for (const std::size_t size : {16U, 5000U, 300'000U, 3'000'000U}) {
      deliver(a, peer, b, size);
      secrets.push_back(pattern(16, ++messages_));
    }
    const Buffer capture = relay.capture();
    EXPECT_GT(capture.size(), 3'305'016U);
    const auto found =
        std::ranges::count_if(secrets, [&](const Buffer& each) { return shows(capture, each); });
    EXPECT_THAT(found, testing::AnyOf(0, std::ssize(secrets)));
    return found > 0;
  }

  /// Has `meddle` see the first connection's bytes, and expects only the right messages.
  void expect_no_harm(const std::function<void(const Relay::Passing&)>& meddle) {
    Node a(over_tcp, with_key);
    Node b(over_tcp, with_key);
    const Relay relay({b.address().location()}, [&](const Relay::Passing& it) {
      if (it.connection == 0 && it.to_backend) meddle(it);
      return Relay::Then::go_on;
    });
    const Peer peer = a.add_peer(relay.in_front_of(b)).value();
    for (const std::size_t size : {8U, 8U, 8U, 2000U, 2000U, 200'000U, 8U})
      ASSERT_NO_FATAL_FAILURE(deliver(a, peer, b, size, [&] { a.turn(), b.turn(); }));
    EXPECT_EQ(b.probe(any_peer, 1).status(), Errc::not_found);
    EXPECT_GT(relay.connections() + rail_totals(a).resumes, 1U);
    a.abort();
    b.abort();
  }

 private:
  std::uint64_t messages_ = 0;
};

TEST_F(Encryption, ACaptureShowsPayloadOnlyWithoutAKey) {
  EXPECT_TRUE(leaks({}));
  EXPECT_FALSE(leaks(with_key));
}

TEST_F(Encryption, AChangedByteNeverReachesTheProgram) {
  for (std::size_t place = 100; place < 200'000; place += place / 3) {
    SCOPED_TRACE(place);
    ASSERT_NO_FATAL_FAILURE(expect_no_harm([&](const Relay::Passing& it) {
      if (place >= it.offset && place < it.offset + it.bytes.size())
        it.bytes[place - it.offset] ^= std::byte{0x80};
    }));
  }
}

TEST_F(Encryption, AReplayedRecordNeverReachesTheProgram) {
  expect_no_harm([](const Relay::Passing& it) {
    const Buffer again = it.bytes;
    if (it.offset > 1000) it.bytes.insert(it.bytes.end(), again.begin(), again.end());
  });
}

TEST_F(Encryption, AReplayedConnectionNeverReachesTheProgram) {
  Node& a = add(over_tcp, with_key);
  Node& b = add(over_tcp, with_key);
  Buffer recorded;
  const Relay relay({b.address().location()}, [&](const Relay::Passing& it) {
    if (it.connection == 0 && it.to_backend)
      recorded.insert(recorded.end(), it.bytes.begin(), it.bytes.end());
    if (it.connection == 1 && it.to_backend && it.offset == 0) it.bytes = recorded;
    return Relay::Then::go_on;
  });
  const Peer peer = a.add_peer(relay.in_front_of(b)).value();
  ASSERT_NO_FATAL_FAILURE(deliver(a, peer, b, 100));
  Node& other = add(over_tcp, {{"SENNIT_KEY", "open sesame"}, {"SENNIT_LOG", "off"}});
  Op watched;
  ASSERT_OK(other.watch(other.add_peer(relay.in_front_of(b)).value(), &watched));
  until([&] { return watched.done() || relay.connections() > 2; });
  ASSERT_NO_FATAL_FAILURE(deliver(a, peer, b, 100));
  EXPECT_EQ(b.probe(any_peer, 1).status(), Errc::not_found);
  EXPECT_EQ(rail_totals(a).resumes, 0U);
}

}  // namespace
}  // namespace sennit::test

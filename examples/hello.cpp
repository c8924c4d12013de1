// Two endpoints, here in one process, exchange a greeting. Between processes it is the same, once the
// address has been passed along by any means.

#include <array>
#include <iostream>
#include <sennit/sennit.hpp>
#include <string>

using namespace std::chrono_literals;

int main() try {
  auto speaker = sennit::Endpoint::open().value();
  auto listener = sennit::Endpoint::open().value();
  const std::string published = listener.address().to_string();

  constexpr sennit::Tag greeting = 1;
  const std::string words = "hello";
  const sennit::Peer peer = speaker.add_peer(sennit::Address::parse(published).value()).value();
  speaker.inject(peer, greeting, std::as_bytes(std::span(words))).check();

  std::array<char, 64> heard{};
  listener.receive(sennit::any_peer, greeting, std::as_writable_bytes(std::span(heard))).check();
  std::array<sennit::Completion, 1> scratch;
  for (const sennit::Completion& done : listener.wait(scratch, 10s)) {
    sennit::Status(done.status).check();
    std::cout << std::string_view(heard.data(), done.size) << " over " << speaker.link_to(peer) << '\n';
  }
  return heard.data() == words && speaker.close().ok() ? 0 : 1;
} catch (const sennit::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

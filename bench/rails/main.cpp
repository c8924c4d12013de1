// sennit-rails-bench: one long message between two hosts, checked and timed as it arrives. `run` drives it.

#include <fmt/format.h>

#include <cstring>
#include <sennit/sennit.hpp>

namespace {

using Clock = std::chrono::steady_clock;

struct Arrival {
  const std::vector<std::byte>& expected;
  Clock::time_point first{};
  Clock::time_point last{};
  Clock::duration longest_gap{};
  bool right = true;

  static void note(void* state, std::size_t offset, const void* bytes, std::size_t size) {
    Arrival& it = *static_cast<Arrival*>(state);
    const Clock::time_point now = Clock::now();
    if (offset == 0) it.first = it.last = now;
    it.longest_gap = std::max(it.longest_gap, now - std::exchange(it.last, now));
    it.right = it.right && std::memcmp(&it.expected[offset], bytes, size) == 0;
  }
};

void finish(sennit::Endpoint& endpoint) {
  std::array<sennit::Completion, 1> done;
  if (endpoint.wait(done, std::chrono::minutes(1)).empty())
    throw std::runtime_error("the transfer has not ended");
  sennit::Status(done[0].status).check();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: sennit-rails-bench send|receive HOST:PORT MEBIBYTES");
  std::vector<std::byte> message(std::stoul(argv[3]) << 20);
  for (std::size_t at = 0; at < message.size(); at += sizeof at) std::memcpy(&message[at], &at, sizeof at);
  if (std::string_view(argv[1]) == "send") {
    sennit::Endpoint endpoint = sennit::Endpoint::open().value();
    const sennit::Peer peer = endpoint.add_peer(sennit::Address::resolve(argv[2]).value()).value();
    endpoint.send(peer, 1, message, {.level = sennit::Level::delivered}).check();
    fmt::print("sending\n");
    std::fflush(stdout);
    finish(endpoint);
    return 0;
  }
  sennit::Endpoint endpoint = sennit::Endpoint::open({.listen = argv[2]}).value();
  Arrival arrival{message};
  endpoint.receive_packed(sennit::any_peer, 1, {message.size(), Arrival::note, &arrival}).check();
  finish(endpoint);
  const std::chrono::duration<double> elapsed = arrival.last - arrival.first;
  fmt::print("{:.2f} Gbit/s, longest stall {} ms, {} bytes\n",
             8e-9 * static_cast<double>(message.size()) / elapsed.count(),
             arrival.longest_gap / std::chrono::milliseconds(1), arrival.right ? "right" : "WRONG");
  return arrival.right ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

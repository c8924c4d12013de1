// Has rpc_server add up the numbers from 1 to COUNT. It may start before the server does.
//
//   rpc_client 127.0.0.1:7000 COUNT

#include <array>
#include <iostream>
#include <numeric>
#include <sennit/sennit.hpp>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: rpc_client HOST:PORT COUNT\n";
    return 2;
  }
  std::vector<std::uint64_t> numbers(std::stoul(argv[2]));
  std::iota(numbers.begin(), numbers.end(), 1);

  auto client = sennit::Endpoint::open().value();
  const sennit::Peer server = client.add_peer(sennit::Address::resolve(argv[1]).value()).value();
  std::uint64_t sum = 0;
  client
      .call(server, sennit::HandlerId{1}, std::as_bytes(std::span(numbers)),
            std::as_writable_bytes(std::span(&sum, 1)))
      .check();

  std::array<sennit::Completion, 1> scratch;
  for (const sennit::Completion& done : client.wait(scratch)) sennit::Status(done.status).check();
  std::cout << sum << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

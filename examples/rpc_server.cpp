// A server for any number of clients, which find it by its port. It adds up the numbers in each call.
//
//   rpc_server 127.0.0.1:7000 [CLIENTS]      ends once that many have come and gone

#include <array>
#include <cstring>
#include <iostream>
#include <sennit/sennit.hpp>
#include <string>

int main(int argc, char** argv) try {
  if (argc < 2) {
    std::cerr << "usage: rpc_server HOST:PORT [CLIENTS]\n";
    return 2;
  }
  long clients = argc > 2 ? std::stol(argv[2]) : -1;
  auto server = sennit::Endpoint::open({.peer_events = true, .listen = argv[1]}).value();
  std::cout << "listening at " << server.address().location() << std::endl;

  const auto add = [&](sennit::ActiveMessage& call) {
    std::uint64_t sum = 0;
    for (sennit::Bytes rest = call.bytes; rest.size() >= sizeof sum; rest = rest.subspan(sizeof sum)) {
      std::uint64_t number = 0;
      std::memcpy(&number, rest.data(), sizeof number);
      sum += number;
    }
    // This fails only if the client has gone, which the loop below will hear of.
    (void)server.reply(call.ticket, std::as_bytes(std::span(&sum, 1)));
  };
  server.set_handler(sennit::HandlerId{1}, add).check();

  for (std::array<sennit::Completion, 1> scratch; clients != 0;) {
    for (const sennit::Completion& event : server.wait(scratch)) {
      if (event.operation != sennit::Operation::peer_left) continue;
      std::cout << "client " << static_cast<unsigned>(event.peer) << ": " << describe(event.status) << '\n';
      --clients;
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

#include "bench/first_message.hpp"

#include "measure/buffers.hpp"
#include "measure/stopwatch.hpp"

namespace cli {
namespace {

// A closed TCP connection keeps its port for a minute.
constexpr std::size_t kMostRounds = 100;

double time_one_meeting(const Party& party, bench::Bytes message) {
  sennit::Endpoint endpoint = sennit::Endpoint::open(measured_options()).value();
  const std::vector<std::byte> theirs = party.side.control.exchange(endpoint.address().bytes());
  const sennit::Peer peer = endpoint.add_peer(sennit::Address::from_bytes(theirs).value()).value();
  // Watching the peer would connect early, so it is the session that tells of its death.
  const auto complete = [&](const sennit::Status& posted) {
    posted.check();
    std::array<sennit::Completion, 1> ended;
    while (endpoint.poll(ended).empty()) party.session.check_alive();
    sennit::Status(ended[0].status).check();
  };
  party.side.control.barrier();
  const bench::Stopwatch watch;
  if (party.side.leader) {
    complete(endpoint.send(peer, bench::kTag, message));
    complete(endpoint.receive(sennit::any_peer, bench::kTag, bench::Bytes()));
  } else {
    complete(endpoint.receive(sennit::any_peer, bench::kTag, message));
    complete(endpoint.send(peer, bench::kTag, bench::Bytes()));
  }
  const double seconds = watch.seconds();
  party.side.control.barrier([&] { endpoint.poll({}); });
  return seconds;
}

}  // namespace

double time_first_message(const Party& party, std::size_t size) {
  const bench::Buffers message(1, size);
  std::vector<double> rounds;
  const bench::Stopwatch watch;
  for (bool more = true; more;) {
    if (party.side.leader) message.fill(rounds.size());
    rounds.push_back(time_one_meeting(party, message[0]));
    message.check(rounds.size() - 1);
    const int mine = rounds.size() < kMostRounds && watch.seconds() < party.seconds ? 1 : 0;
    more = party.side.control.exchange(mine) != 0 && mine != 0;
  }
  return bench::median(rounds);
}

}  // namespace cli

#include "support/job.hpp"

namespace sennit::test {

Rank::Rank(const Line& its, Settings settings, std::size_t index, std::size_t size)
    : line(its), node(add(std::move(settings))), number(index) {
  line.write(node.address().bytes());
  Buffer addresses(size * Address::size);
  line.read(addresses);
  for (std::size_t i = 0; i < size; ++i)
    peers.push_back(
        node.add_peer(Address::from_bytes(Bytes(addresses).subspan(i * Address::size, Address::size)).value())
            .value());
}

void Rank::sleep_until(const std::function<bool()>& condition) {
  until([&] { return condition() || (node.turn(10ms), condition()); });
}

void Rank::all_to_all(std::size_t size) {
  std::vector<Buffer> buffers(peers.size(), Buffer(size));
  const Buffer message = pattern(size, number);
  Op all;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    const std::size_t other = (number + i) % peers.size();
    node.receive(peers[other], 1, buffers[other], {.context = &all}).check();
    node.send(peers[other], 1, message, {.context = &all}).check();
  }
  sleep_until([&] { return all.completions.size() == 2 * peers.size(); });
  for (const Completion& done : all.completions) EXPECT_OK(done.status);
  for (std::size_t other = 0; other < peers.size(); ++other)
    EXPECT_TRUE(same(buffers[other], pattern(size, other)));
}

Job::Job(std::size_t size, const Settings& settings, const std::function<void(Rank&)>& body) {
  Buffer addresses(size * Address::size);
  for (std::size_t number = 0; number < size; ++number) {
    const Child& child = ranks.emplace_back([&](const Line& line) {
      Rank rank(line, settings, number, size);
      body(rank);
    });
    child.read(MutableBytes(addresses).subspan(number * Address::size, Address::size));
  }
  for (const Child& rank : ranks) rank.write(addresses);
}

testing::AssertionResult Job::succeeds() {
  for (Child& rank : ranks) {
    if (testing::AssertionResult ended = rank.succeeds(); !ended) return ended;
  }
  return testing::AssertionSuccess();
}

}  // namespace sennit::test

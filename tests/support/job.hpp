#pragma once

#include "support/child.hpp"

namespace sennit::test {

/// One process of a Job.
struct Rank : Nodes {
  Rank(const Line& its, Settings settings, std::size_t index, std::size_t size);

  /// Sleeps, making progress, until `condition` holds.
  void sleep_until(const std::function<bool()>& condition);
  /// Sends `size` bytes to every rank, and checks what each has sent.
  void all_to_all(std::size_t size);

  const Line& line;
  Node& node;
  std::size_t number;
  std::vector<Peer> peers;  ///< By rank.
};

/// Ranks that know each other. The test has no endpoint of its own.
class Job {
 public:
  Job(std::size_t size, const Settings& settings, const std::function<void(Rank&)>& body);
  testing::AssertionResult succeeds();

  std::list<Child> ranks;
};

}  // namespace sennit::test

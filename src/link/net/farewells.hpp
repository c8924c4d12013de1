#pragma once

#include <list>

#include "link/net/dial.hpp"

namespace sennit::detail::net {

/// Tells peers that this endpoint has closed, when the frame that says so is stuck behind bytes that they
/// have not read. Each is told on a connection of its own, which its kernel takes even while it is stopped.
class Farewells {
 public:
  Farewells() = default;
  Farewells(const Farewells&) = delete;
  Farewells& operator=(const Farewells&) = delete;
  /// Waits a moment for those that have not been told yet.
  ~Farewells();

  /// `connections` stay open until destruction, so that the peer has the farewell before they end.
  void add(Dial dial, std::vector<std::shared_ptr<Conversation>> connections) {
    farewells_.push_back({std::move(dial), std::move(connections)});
  }

 private:
  struct Farewell {
    Dial dial;
    std::vector<std::shared_ptr<Conversation>> connections;
  };

  std::list<Farewell> farewells_;
};

}  // namespace sennit::detail::net

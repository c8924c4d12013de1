#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "support/node.hpp"

namespace sennit::test {

/// A TCP proxy on loopback, which takes its backends in turn.
class Relay {
 public:
  /// Bytes on their way.
  struct Passing {
    std::size_t connection;  ///< From 0.
    bool to_backend;
    std::size_t offset;  ///< In this direction.
    Buffer& bytes;
  };
  /// What happens to the connection once they have passed.
  enum class Then : std::uint8_t { go_on, reset, close };
  /// It runs on the relay's thread.
  using Filter = std::function<Then(const Passing&)>;

  explicit Relay(const std::vector<std::string>& backends, Filter filter = {});
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  [[nodiscard]] Address port() const;
  /// The endpoint's address, changed to lead through the relay.
  [[nodiscard]] Address in_front_of(const Endpoint& endpoint) const;
  [[nodiscard]] std::size_t connections() const { return accepted_; }
  /// All that has passed, in both directions.
  Buffer capture();

 private:
  struct Pair;

  void run();
  bool pass(Pair& pair, std::size_t from);

  std::vector<std::uint16_t> backends_;
  Filter filter_;
  int listener_;
  std::uint16_t port_ = 0;
  std::atomic<std::size_t> accepted_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  Buffer capture_;
  std::thread thread_;
};

/// Resets each TCP connection of this process, and drops what they had not read. Returns how many.
int reset_connections();
/// Calls `action` with each of their descriptors, and returns how often it succeeded.
int for_each_connection(const std::function<bool(int)>& action);

/// The counters of all of an endpoint's rails, added up.
RailState rail_totals(const Endpoint& endpoint);

}  // namespace sennit::test

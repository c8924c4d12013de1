#pragma once

#include <sys/types.h>

#include "support/node.hpp"

namespace sennit::test {

/// One end of a socket pair between a test and its child. Reads throw if the other end has gone.
class Line {
 public:
  explicit Line(int fd) : fd_(fd) {}
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line();

  void write(Bytes bytes) const;
  void read(MutableBytes bytes) const;
  [[nodiscard]] bool readable() const;

  void signal() const { write(bytes_of('s')); }
  void await_signal() const;
  /// Trades addresses, without any traffic between the endpoints.
  Peer meet(Endpoint& endpoint) const;

 private:
  int fd_;
};

/// A forked process. Start it before opening any endpoint, so that it inherits no thread's locks.
class Child : public Line {
 public:
  /// The child ends when `body` returns, and has failed if one of its expectations has.
  explicit Child(const std::function<void(const Line&)>& body);
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Waits for its end. `meanwhile` is called until then.
  testing::AssertionResult succeeds(const std::function<void()>& meanwhile = {});
  void kill();
  /// Returns once it has stopped.
  void stop() const;
  void resume() const;

 private:
  explicit Child(std::pair<int, pid_t> started) : Line(started.first), pid_(started.second) {}

  pid_t pid_;
};

/// For tests in which the peer is another process.
class ProcessTest : public testing::TestWithParam<LinkCase>, protected Nodes {
 protected:
  Node& open(const Settings& more = {}) { return add(GetParam().settings, more); }
};

}  // namespace sennit::test

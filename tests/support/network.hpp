#pragma once

#include "support/child.hpp"

namespace sennit::test {

struct TestHost {
  std::string setup;  ///< A shell command that gives the interface `wire` its addresses.
  std::function<void(const Line&)> body;
};

/// Runs each body in a process with a network namespace of its own. A veth pair joins them, and so does
/// their Line. Skips the test if namespaces cannot be made.
void on_two_hosts(const TestHost& first, const TestHost& second);

/// Runs `body` in a process that has a loopback, a /dev/shm and a /tmp of its own. Skips the test if
/// namespaces cannot be made.
void on_own_host(const std::function<void()>& body);

/// Throws if the command fails.
void shell(const std::string& command);

}  // namespace sennit::test

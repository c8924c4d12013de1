#pragma once

#include <chrono>
#include <thread>

#include "bindings.hpp"

namespace sennit::provider {

/// Sleeps in the endpoints, with `sleep_in`, until `done` holds. Returns false after `timeout` milliseconds
/// (never, if that is negative).
template <typename Condition, typename Sleep>
bool wait_until(const Bindings& endpoints, int timeout, Condition done, Sleep sleep_in) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t turn = 0; !done(); ++turn) {
    const Duration left = timeout < 0 ? forever : start + timeout * 1ms - std::chrono::steady_clock::now();
    if (left <= Duration::zero()) return false;
    const auto& all = endpoints.all();
    if (all.empty()) {
      std::this_thread::sleep_for(1ms);
    } else {
      sleep_in(*all[turn % all.size()], all.size() == 1 ? left : std::min<Duration>(left, 1ms));
    }
  }
  return true;
}

}  // namespace sennit::provider

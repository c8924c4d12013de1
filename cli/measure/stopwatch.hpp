#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace bench {

/// Runs from its construction.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// The median of one or more readings.
inline double median(std::vector<double> readings) {
  std::sort(readings.begin(), readings.end());
  return (readings[(readings.size() - 1) / 2] + readings[readings.size() / 2]) / 2;
}

}  // namespace bench

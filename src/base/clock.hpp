#pragma once

#include <algorithm>
#include <chrono>

#include "sennit/operation.hpp"

namespace sennit::detail {

using namespace std::chrono_literals;

using Time = std::chrono::steady_clock::time_point;
inline constexpr Time never = Time::max();

/// `start + span`, where a span too long to add means never.
constexpr Time after(Time start, Duration span) { return span >= never - start ? never : start + span; }

/// A timeout for poll(2) and its kin: rounded up, and at most an hour.
inline int to_milliseconds(Duration span) {
  return static_cast<int>(
      std::chrono::ceil<std::chrono::milliseconds>(std::clamp<Duration>(span, 0s, 1h)).count());
}

class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Time now() const = 0;
};

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Time now() const override { return std::chrono::steady_clock::now(); }
};

}  // namespace sennit::detail

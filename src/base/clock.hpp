#pragma once

#include <chrono>

#include "sennit/operation.hpp"

namespace sennit::detail {

using namespace std::chrono_literals;

using Time = std::chrono::steady_clock::time_point;
inline constexpr Time never = Time::max();

/// `start + span`, where a span too long to add means never.
constexpr Time after(Time start, Duration span) { return span >= never - start ? never : start + span; }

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

#pragma once

#include <optional>
#include <string_view>

#include "measure/timing.hpp"

namespace bench {

/// Of half a round trip, in ns. Each round trip includes one reading of the clock.
struct Percentiles {
  double median = 0;
  double p99 = 0;
  double p999 = 0;
};

/// The result of one Work. Only the leader's holds meaningful figures.
struct Measurement {
  double value = 0;
  std::string_view unit;  ///< "ns", "M/s" or "GB/s".
  Timing timing{};
  std::optional<Percentiles> percentiles{};
};

inline Measurement nanoseconds_each(const Timing& timing, std::size_t per_step) {
  return {timing.seconds_per_step * 1e9 / static_cast<double>(per_step), "ns", timing};
}

inline Measurement millions_per_second(const Timing& timing, std::size_t per_step) {
  return {static_cast<double>(per_step) / timing.seconds_per_step / 1e6, "M/s", timing};
}

inline Measurement gigabytes_per_second(const Timing& timing, std::size_t bytes_per_step) {
  return {static_cast<double>(bytes_per_step) / timing.seconds_per_step / 1e9, "GB/s", timing};
}

}  // namespace bench

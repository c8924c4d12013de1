#pragma once

#include <algorithm>
#include <utility>

#include "base/clock.hpp"

namespace sennit::detail::resume {

/// How fast a rail delivers. It is timed by how long the bytes that are queued at one moment take to be
/// acknowledged, so a long round trip counts as slowness.
class Pace {
 public:
  /// `queued` of the `written` bytes have yet to be acknowledged by the peer's host.
  void observe(Time now, std::uint64_t written, std::size_t queued) {
    const Duration unwatched = now - std::exchange(observed_, now);
    if (timed_bytes_ > 0) {
      const Duration elapsed = std::max<Duration>(now - timed_since_, 1us);
      const double rate = static_cast<double>(timed_bytes_) / seconds(elapsed);
      if (written < timed_end_ + queued) {
        rate_ = std::min(rate_, rate);
        return;
      }
      // If nobody was looking, they may have been done long ago.
      if (rate > rate_ || unwatched < elapsed / 2) rate_ = rate > rate_ ? (rate_ + rate) / 2 : rate;
      timed_bytes_ = 0;
      timed_since_ = now;
    }
    if (queued >= least_timed) {
      timed_bytes_ = queued;
      timed_end_ = written;
      timed_since_ = now;
    } else if (now - timed_since_ > 100ms) {
      // A rail that seems slow is given nothing, and would never be timed again.
      rate_ = std::min(2 * rate_, untimed);
      timed_since_ = now;
    }
  }
  /// In seconds.
  [[nodiscard]] double time_for(std::size_t bytes) const { return static_cast<double>(bytes) / rate_; }

 private:
  static constexpr std::size_t least_timed = 32 << 10;
  static constexpr double untimed = 1e10;
  static double seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

  double rate_ = untimed;  // Bytes a second.
  Time observed_{};
  Time timed_since_{};
  std::uint64_t timed_end_ = 0;
  std::size_t timed_bytes_ = 0;
};

}  // namespace sennit::detail::resume

#pragma once

#include "base/clock.hpp"

namespace sennit::detail {

/// How many datagrams may be in flight, and how long each may take: TCP's rules (RFC 5681, 6298 and 8985),
/// with a cluster's times. A transmission is named by its `turn`, which only rises.
class Congestion {
 public:
  explicit Congestion(std::size_t most) : most_(most), threshold_(most) {}

  [[nodiscard]] std::size_t window() const { return window_; }
  /// After this long without any news, all that is in flight is lost.
  [[nodiscard]] Duration timeout() const {
    return std::min(std::max(smooth_ + 4 * spread_, least_timeout_) * (1 << backoff_), most_timeout);
  }
  /// After this long, a datagram that a later one has overtaken is lost.
  [[nodiscard]] Duration patience() const { return smooth_ + std::max(smooth_ / 4, 2 * spread_); }
  [[nodiscard]] Duration quickest() const { return quickest_; }

  /// The receiver has room for this many datagrams, and one may have to wait behind them all.
  void on_queue(std::uint32_t length) { least_timeout_ = std::max<Duration>(least_timeout, length * 15us); }
  /// Only for a datagram that was sent once.
  void on_round_trip(Duration taken) {
    const bool first = quickest_ == Duration::zero();
    spread_ = first ? taken / 2 : (3 * spread_ + std::chrono::abs(smooth_ - taken)) / 4;
    smooth_ = first ? taken : (7 * smooth_ + taken) / 8;
    quickest_ = first ? taken : std::min(quickest_, taken);
    backoff_ = 0;
  }
  void on_arrival(std::uint64_t turn) {
    if (turn <= cut_at_ || (window_ >= threshold_ && ++arrivals_ < window_)) return;
    arrivals_ = 0;
    window_ = std::min(window_ + 1, most_);
  }
  /// Losses within one round trip count as one.
  void on_loss(std::uint64_t turn, std::uint64_t latest_turn) {
    if (turn <= cut_at_) return;
    cut_at_ = latest_turn;
    window_ = threshold_ = std::max(window_ / 2, least_window);
  }
  /// Call after on_loss().
  void on_timeout() {
    window_ = least_window;
    back_off();
  }
  void back_off() { backoff_ = std::min(backoff_ + 1, 8); }

 private:
  static constexpr std::size_t least_window = 2;  // A second datagram is acked at once.
  // A receiver's service thread steps in up to 2 ms after its last poll.
  static constexpr Duration least_timeout = 4ms;
  static constexpr Duration most_timeout = 500ms;

  std::size_t most_;
  std::size_t threshold_;
  std::size_t window_ = 8;
  std::size_t arrivals_ = 0;
  std::uint64_t cut_at_ = 0;
  Duration least_timeout_ = least_timeout;
  Duration smooth_{};
  Duration spread_{};
  Duration quickest_{};
  int backoff_ = 0;
};

}  // namespace sennit::detail

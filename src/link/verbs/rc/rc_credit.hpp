#pragma once

// Why an RC packet always finds a receive buffer. Nothing here makes a system call.
//
// A packet spends a credit, which is a buffer posted in the peer's shared receive queue. Each connection owns
// a few, and draws more from a pool while it is short. Credit comes back with every packet, and otherwise in
// a bare *grant*, for which each connection has one more buffer.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace sennit::detail::verbs {

class RcCredit {
 public:
  static constexpr std::uint32_t least_window = 4;
  static constexpr std::uint32_t most_window = 48;
  /// A connection's own part of the shared receive queue.
  static constexpr std::uint32_t buffers = least_window + 1;

  /// `pool` counts the shared buffers that are free.
  explicit RcCredit(std::uint32_t& pool) : pool_(pool) {}
  RcCredit(const RcCredit&) = delete;
  RcCredit& operator=(const RcCredit&) = delete;
  ~RcCredit() { pool_ += pooled_; }

  [[nodiscard]] std::uint32_t available() const { return limit_ - spent_; }
  /// Whether it holds credit that the peer could give to others.
  [[nodiscard]] bool has_surplus() const { return available() > least_window; }

  // These three give the 32 bits that go with a packet. With `open`, they give the peer more credit.
  std::uint32_t spend(bool open) {
    ++spent_;
    return stamp(open) | (available() == 0 ? short_bit : 0);
  }
  /// For an empty packet, which gives the surplus back.
  std::uint32_t waive(bool open) {
    spent_ = limit_ - least_window + 1;
    return stamp(open) | idle_bit;
  }
  /// Nothing unless a grant is due. The last one must have been seen, which the spending of its credit shows.
  std::optional<std::uint32_t> grant(bool open) {
    if (!open || allowed_ - seen_ > wanted_ / 2 || !proof_seen_) return std::nullopt;
    const std::uint32_t before = allowed_;
    const std::uint32_t word = stamp(open);
    if (allowed_ == before) return std::nullopt;
    proof_seen_ = false;
    proof_ = before + 1;
    return word;
  }

  /// False if the peer has sent what it had no credit for.
  [[nodiscard]] bool receive(std::uint32_t word, bool has_bytes) {
    const std::uint32_t spending = (word - seen_) & mask;
    const std::uint32_t given = ((word >> bits) - limit_) & mask;
    if (spending > allowed_ - seen_ || (has_bytes && spending == 0) || available() + given > most_window)
      return false;
    proof_seen_ |= proof_ - seen_ - 1 < spending;
    seen_ += spending;
    limit_ += given;
    if ((word & short_bit) != 0) wanted_ = std::min(2 * wanted_, most_window);
    if ((word & idle_bit) != 0) wanted_ = least_window;
    draw_for(allowed_ - seen_);
    return true;
  }

 private:
  static constexpr int bits = 12;
  static constexpr std::uint32_t mask = (1U << bits) - 1;
  static constexpr std::uint32_t short_bit = 1U << 2 * bits;
  static constexpr std::uint32_t idle_bit = short_bit << 1;

  /// Takes from the pool, or returns to it, so that `window` credits have buffers.
  void draw_for(std::uint32_t window) {
    pool_ += pooled_;
    pool_ -= pooled_ = std::max(window, least_window) - least_window;
  }
  std::uint32_t stamp(bool open) {
    if (open) {
      // Half of what is left, so that those who come later get some.
      const std::uint32_t affordable = least_window + (pool_ + pooled_) / 2;
      allowed_ = seen_ + std::max(allowed_ - seen_, std::min(wanted_, affordable));
      draw_for(allowed_ - seen_);
    }
    return (spent_ & mask) | (allowed_ & mask) << bits;
  }

  std::uint32_t& pool_;
  // As a sender.
  std::uint32_t spent_ = 0;
  std::uint32_t limit_ = least_window;
  // As a receiver.
  std::uint32_t seen_ = 0;
  std::uint32_t allowed_ = least_window;
  std::uint32_t wanted_ = least_window;
  std::uint32_t pooled_ = 0;
  std::uint32_t proof_ = 0;  // The first credit of the last grant.
  bool proof_seen_ = true;
};

}  // namespace sennit::detail::verbs

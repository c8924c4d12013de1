#pragma once

// Flow control. Each message costs an envelope, and an eager or pushed one also its bytes. Credit is owed
// once a message is consumed (UnexpectedPool::repay()) or a notice is collected (RmaTarget::tick()).
// Channels::write_control() returns it to the sender in batches, and Overdraft serves a starved sender.

#include <algorithm>
#include <cstdint>

#include "engine/limits.hpp"
#include "engine/wire.hpp"

namespace sennit::detail {

class SendCredit {
 public:
  explicit SendCredit(const Limits& limits)
      : bytes_(limits.credit_bytes),
        envelopes_(limits.credit_envelopes),
        grants_(limits.first_count),
        granted_(static_cast<std::uint64_t>(bytes_)) {}

  [[nodiscard]] bool covers(std::size_t bytes) const {
    return envelopes_ > 0 && bytes_ >= static_cast<std::int64_t>(bytes);
  }
  /// Which credit ran out.
  [[nodiscard]] std::uint32_t lack() const {
    return envelopes_ > 0 ? wire::Starved::for_bytes : wire::Starved::for_envelopes;
  }
  void spend(std::size_t bytes) {
    bytes_ -= static_cast<std::int64_t>(bytes);
    --envelopes_;
  }

  /// False if no honest receiver would grant this.
  [[nodiscard]] bool add(const wire::Credit& grant) {
    constexpr std::uint64_t absurd = 1ULL << 56;
    if ((grant.bytes | grant.envelopes | static_cast<std::uint64_t>(bytes_ | envelopes_)) >= absurd)
      return false;
    bytes_ += static_cast<std::int64_t>(grant.bytes);
    envelopes_ += static_cast<std::int64_t>(grant.envelopes);
    granted_ += grant.bytes;
    ++grants_;
    told_ = 0;
    return true;
  }

  /// The frame that reports `need`, unless it has been reported since the last grant.
  std::optional<wire::Starved> complain(std::uint32_t need) {
    if ((told_ & need) != 0) return std::nullopt;
    told_ |= need;
    return wire::Starved{.needs = told_, .grants_seen = grants_};
  }
  [[nodiscard]] bool starved() const { return (told_ & ~wire::Starved::for_fins) != 0; }
  /// Bytes spent so far. Deriving this spares each message a count of its own.
  [[nodiscard]] std::uint64_t spent() const { return granted_ - static_cast<std::uint64_t>(bytes_); }

 private:
  std::int64_t bytes_;
  std::int64_t envelopes_;
  std::uint32_t grants_;
  std::uint32_t told_ = 0;
  std::uint64_t granted_;
};

class ReceiveCredit {
 public:
  explicit ReceiveCredit(const Limits& limits)
      : bytes_(limits.credit_bytes),
        envelopes_(limits.credit_envelopes),
        grants_(limits.first_count),
        granted_(bytes()) {}

  /// Whether the sender had the credit for a message.
  [[nodiscard]] bool covers(std::size_t bytes) const {
    return envelopes_.unspent > 0 && bytes <= this->bytes();
  }
  /// What the sender has left.
  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(bytes_.unspent); }
  [[nodiscard]] std::size_t envelopes() const { return static_cast<std::size_t>(envelopes_.unspent); }
  void spend(std::size_t bytes, std::size_t messages = 1) {
    bytes_.unspent -= static_cast<std::int64_t>(bytes);
    envelopes_.unspent -= static_cast<std::int64_t>(messages);
  }

  /// Returns whether enough is now owed to be worth a frame.
  [[nodiscard]] bool release(std::size_t bytes, std::size_t messages = 1) {
    bytes_.owed += static_cast<std::int64_t>(bytes);
    envelopes_.owed += static_cast<std::int64_t>(messages);
    return due();
  }
  [[nodiscard]] bool due() const {
    return bytes_.owed >= bytes_.batch || envelopes_.owed >= envelopes_.batch;
  }

  [[nodiscard]] bool owes(std::uint32_t needs) const {
    return ((needs & wire::Starved::for_bytes) != 0 && bytes_.owed > 0) ||
           ((needs & wire::Starved::for_envelopes) != 0 && envelopes_.owed > 0);
  }

  /// Pays what is owed, plus an overdraft that later releases pay off.
  wire::Credit grant(std::int64_t extra_bytes = 0, std::int64_t extra_envelopes = 0) {
    ++grants_;
    needs_ = 0;
    const std::uint64_t paid = bytes_.pay(extra_bytes);
    granted_ += paid;
    return {.bytes = paid, .envelopes = envelopes_.pay(extra_envelopes)};
  }

  void note(const wire::Starved& starved) {
    if (starved.grants_seen == grants_) needs_ = starved.needs;
  }
  /// What the sender is known to be waiting for.
  [[nodiscard]] std::uint32_t needs() const { return needs_; }
  [[nodiscard]] std::uint64_t spent() const { return granted_ - bytes(); }

 private:
  struct Account {
    std::int64_t unspent;   // Granted and not yet seen used.
    std::int64_t owed = 0;  // Negative while overdrawn.
    std::int64_t batch;

    explicit Account(std::int64_t window) : unspent(window), batch(std::max<std::int64_t>(window / 4, 1)) {}

    std::uint64_t pay(std::int64_t extra) {
      const std::int64_t amount = std::max<std::int64_t>(owed, 0) + extra;
      owed -= amount;
      unspent += amount;
      return static_cast<std::uint64_t>(amount);
    }
  };

  Account bytes_;
  Account envelopes_;
  std::uint32_t grants_;
  std::uint32_t needs_ = 0;
  std::uint64_t granted_;
};

}  // namespace sennit::detail

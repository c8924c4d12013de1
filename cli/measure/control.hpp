#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#include "measure/pages.hpp"
#include "support/fd.hpp"

namespace bench {

/// Called over and over during a wait. Under manual progress, the message that the other process still
/// needs may not leave until this one polls.
using Idle = std::function<void()>;

/// The side channel between the two processes. It is never used while the clock runs.
class Control {
 public:
  /// Carries out an exchange().
  using Trade = std::function<std::vector<std::byte>(ConstBytes mine, const Idle& idle)>;

  explicit Control(Trade trade) : trade_(std::move(trade)) {}
  /// Takes a connected, blocking stream socket.
  explicit Control(Fd socket);
  static std::array<Control, 2> make_pair();

  /// Trades up to 4 KiB with the other process. Neither returns before both have called.
  [[nodiscard]] std::vector<std::byte> exchange(ConstBytes mine, const Idle& idle = {}) const {
    return trade_(mine, idle);
  }

  template <typename Number>
  requires std::is_arithmetic_v<Number>
  [[nodiscard]] Number exchange(Number mine, const Idle& idle = {}) const {
    const std::vector<std::byte> bytes = exchange(std::as_bytes(std::span(&mine, 1)), idle);
    Number theirs{};
    if (bytes.size() != sizeof theirs) throw std::runtime_error("the two processes are out of step");
    std::memcpy(&theirs, bytes.data(), sizeof theirs);
    return theirs;
  }

  void barrier(const Idle& idle = {}) const;

 private:
  Trade trade_;
};

}  // namespace bench

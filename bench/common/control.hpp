#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "common/fd.hpp"
#include "common/pages.hpp"

namespace bench {

/// Called over and over during a wait. Under manual progress, the message that the other process still
/// needs may not leave until this one polls.
using Idle = std::function<void()>;

/// The side channel between the two processes. It is never used while the clock runs.
class Control {
 public:
  static std::array<Control, 2> make_pair();

  /// Trades a few bytes with the other process. Neither returns before both have called.
  [[nodiscard]] std::vector<std::byte> exchange(ConstBytes mine, const Idle& idle = {}) const;
  [[nodiscard]] std::uint64_t exchange(std::uint64_t mine, const Idle& idle = {}) const;
  void barrier(const Idle& idle = {}) const;

 private:
  explicit Control(Fd socket) : socket_(std::move(socket)) {}

  Fd socket_;
};

}  // namespace bench

#pragma once

#include <fmt/format.h>

#include <stdexcept>

#include "base/random.hpp"

namespace sennit::sim {

using namespace detail;

/// Every choice of a run. It is SplitMix64, since the standard distributions differ between libraries.
class Dice final : public Random {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed * 0xd1342543de82ef95) {}

  std::uint64_t next() {
    std::uint64_t value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
  }
  std::size_t below(std::size_t limit) { return next() % limit; }
  bool one_in(std::size_t odds) { return odds > 0 && below(odds) == 0; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  void fill(MutableBytes bytes) override {
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(next());
  }

 private:
  std::uint64_t state_;
};

struct BrokenPromise : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Values>
void require(bool holds, fmt::format_string<Values...> otherwise, Values&&... values) {
  if (!holds) throw BrokenPromise(fmt::format(otherwise, std::forward<Values>(values)...));
}

}  // namespace sennit::sim

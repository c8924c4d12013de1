#pragma once

#include <span>

#include "sennit/operation.hpp"

namespace sennit::detail {

class Random {
 public:
  virtual ~Random() = default;
  virtual void fill(MutableBytes bytes) = 0;

  template <typename T>
  T draw() {
    T value{};
    fill(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
};

}  // namespace sennit::detail

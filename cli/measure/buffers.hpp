#pragma once

#include <algorithm>

#include "measure/payload.hpp"

namespace bench {

/// Message buffers of one size, end to end. Each has a payload of its own.
class Buffers {
 public:
  Buffers(std::size_t count, std::size_t size) : pages_(count * size), count_(count), size_(size) {}

  [[nodiscard]] std::size_t count() const { return count_; }
  Bytes operator[](std::size_t index) const { return pages_.bytes().subspan(index * size_, size_); }

  /// Each buffer in turn, and then the first again.
  Bytes next() {
    const Bytes buffer = (*this)[next_];
    if (++next_ == count_) next_ = 0;
    return buffer;
  }

  void clear() const { std::ranges::fill(pages_.bytes(), std::byte{0}); }
  void fill(std::uint64_t seed) const {
    for (std::size_t index = 0; index < count_; ++index) fill_payload((*this)[index], seed + index);
  }
  /// Throws unless they hold what fill() writes for `seed`.
  void check(std::uint64_t seed) const {
    for (std::size_t index = 0; index < count_; ++index) check_payload((*this)[index], seed + index);
  }

 private:
  Pages pages_;
  std::size_t count_;
  std::size_t size_;
  std::size_t next_ = 0;
};

/// The payloads of the two sides differ, so that a message that came back to its sender does not pass.
inline std::uint64_t seed_of(bool leader) { return leader ? 0 : 99; }

}  // namespace bench

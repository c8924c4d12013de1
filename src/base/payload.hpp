#pragma once

#include <array>
#include <memory_resource>

#include "sennit/operation.hpp"

namespace sennit::detail {

/// The engine's own copy of a message.
class Payload {
 public:
  Payload() {}  // NOLINT(modernize-use-equals-default)
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;
  ~Payload() {
    if (size_ > small_.size()) large_.memory->deallocate(large_.data, size_);
  }

  /// Once only. Throws std::bad_alloc.
  MutableBytes allocate(std::pmr::memory_resource& memory, std::size_t size) {
    if (size > small_.size()) large_ = {static_cast<std::byte*>(memory.allocate(size)), &memory};
    size_ = size;
    return bytes();
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  MutableBytes bytes() { return {size_ > small_.size() ? large_.data : small_.data(), size_}; }

 private:
  struct Large {
    std::byte* data;
    std::pmr::memory_resource* memory;
  };

  union {
    std::array<std::byte, 32> small_;
    Large large_;
  };
  std::size_t size_ = 0;
};

}  // namespace sennit::detail

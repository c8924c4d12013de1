#pragma once

#include "base/bytes.hpp"

namespace sennit::detail {

/// Takes bytes off the front of a gather list.
class Gatherer {
 public:
  explicit Gatherer(std::span<const Bytes> pieces) : pieces_(pieces), left_(total_size(pieces)) {}

  [[nodiscard]] std::size_t left() const { return left_; }
  /// Returns how many bytes it has put there.
  std::size_t fill(MutableBytes room) {
    const std::size_t size = std::min(room.size(), left_);
    for (std::size_t filled = 0; filled < size;) {
      const Bytes rest = pieces_.front().subspan(offset_);
      const std::size_t part = std::min(rest.size(), size - filled);
      copy_bytes(room.data() + filled, rest.data(), part);
      filled += part;
      offset_ = part < rest.size() ? offset_ + part : 0;
      if (part == rest.size()) pieces_ = pieces_.subspan(1);
    }
    left_ -= size;
    return size;
  }
  /// The next bytes, as many as `room` holds. They are put there unless they lie in one piece.
  Bytes next(MutableBytes room) {
    const Bytes rest = pieces_.front().subspan(offset_);
    if (rest.size() < room.size()) return room.first(fill(room));
    offset_ += room.size();
    left_ -= room.size();
    return rest.first(room.size());
  }

 private:
  std::span<const Bytes> pieces_;
  std::size_t offset_ = 0;
  std::size_t left_;
};

}  // namespace sennit::detail

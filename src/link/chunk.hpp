#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace sennit::detail {

/// Uninitialized memory.
struct Chunk {
  Chunk() = default;
  /// Throws std::bad_alloc.
  explicit Chunk(std::size_t size)
      : bytes(std::make_unique_for_overwrite<std::byte[]>(size)), capacity(size) {}
  Chunk(Chunk&& other) noexcept { *this = std::move(other); }
  Chunk& operator=(Chunk&& other) noexcept {
    std::swap(bytes, other.bytes);
    std::swap(capacity, other.capacity);
    return *this;
  }

  std::unique_ptr<std::byte[]> bytes;
  std::size_t capacity = 0;
};

/// Spare chunks. malloc would give large ones back to the kernel, and fault them in again.
class ChunkPool {
 public:
  static constexpr std::size_t most_spare = 8 << 20;

  /// The warmest that is not much larger than `size`. Throws std::bad_alloc.
  Chunk take(std::size_t size) {
    used_ = true;
    for (std::size_t i = spares_.size(); i-- > 0;) {
      if (spares_[i].capacity < size || spares_[i].capacity > size + size / 2) continue;
      Chunk found = std::move(spares_[i]);
      spares_.erase(spares_.begin() + static_cast<std::ptrdiff_t>(i));
      spare_bytes_ -= found.capacity;
      return found;
    }
    spares_.reserve(most_chunks);
    return Chunk(size);
  }
  void give(Chunk chunk) noexcept {
    if (chunk.capacity == 0 || chunk.capacity > most_spare || spares_.capacity() == 0) return;
    for (; spares_.size() == most_chunks || spare_bytes_ + chunk.capacity > most_spare;
         spares_.erase(spares_.begin()))
      spare_bytes_ -= spares_.front().capacity;
    spare_bytes_ += chunk.capacity;
    spares_.push_back(std::move(chunk));
  }
  /// Frees them all if none has been asked for since the last call.
  void trim() {
    if (std::exchange(used_, false)) return;
    spares_.clear();
    spare_bytes_ = 0;
  }

 private:
  static constexpr std::size_t most_chunks = 64;

  std::vector<Chunk> spares_;
  std::size_t spare_bytes_ = 0;
  bool used_ = false;
};

}  // namespace sennit::detail

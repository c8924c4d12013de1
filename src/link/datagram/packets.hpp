#pragma once

// Buffers that a NIC can read and write.

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "base/os/shared_memory.hpp"

namespace sennit::detail {

class PacketPool;

/// A counted reference to a buffer. The last one returns it to its pool.
class Packet {
 public:
  struct Buffer {
    PacketPool* pool;
    std::byte* data;
    void* registration;
    std::size_t size = 0;
    std::size_t shares = 0;
  };

  Packet() = default;
  explicit Packet(Buffer& buffer) : buffer_(&buffer) { ++buffer.shares; }
  Packet(const Packet& other) : buffer_(other.buffer_) {
    if (buffer_ != nullptr) ++buffer_->shares;
  }
  Packet(Packet&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  Packet& operator=(Packet other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Packet();

  explicit operator bool() const { return buffer_ != nullptr; }
  /// All of the buffer, until it is cut.
  [[nodiscard]] MutableBytes bytes() const { return {buffer_->data, buffer_->size}; }
  void cut(std::size_t size) { buffer_->size = size; }
  [[nodiscard]] void* registration() const { return buffer_->registration; }
  [[nodiscard]] bool shared() const { return buffer_->shares > 1; }

 private:
  Buffer* buffer_ = nullptr;
};

/// Buffers of one size. It grows as needed, and must outlive its packets.
class PacketPool {
 public:
  /// The NIC's handle for some memory. Releasing it deregisters the memory.
  using Registration = std::shared_ptr<void>;
  using Registrar = std::function<Result<Registration>(MutableBytes)>;

  PacketPool(std::size_t packet_size, Registrar registrar)
      : packet_size_(packet_size), registrar_(std::move(registrar)) {}
  PacketPool(const PacketPool&) = delete;
  PacketPool& operator=(const PacketPool&) = delete;

  [[nodiscard]] std::size_t packet_size() const { return packet_size_; }
  [[nodiscard]] std::size_t in_use() const { return total_ - free_.size(); }
  /// Grows until `count` are free.
  Status reserve(std::size_t count);
  /// No packet may be given to the NIC afterwards.
  void deregister() {
    for (Chunk& chunk : chunks_) chunk.registration.reset();
  }
  /// Empty unless `spare` packets would remain.
  Packet take(std::size_t spare = 0) {
    if (free_.size() <= spare && !reserve(spare + 1)) [[unlikely]]
      return {};
    Packet::Buffer& buffer = *free_.back();
    free_.pop_back();
    buffer.size = packet_size_;
    return Packet(buffer);
  }

 private:
  friend Packet;

  struct Chunk {
    Mapping memory;
    Registration registration;
    std::vector<Packet::Buffer> buffers;
  };

  std::size_t packet_size_;
  Registrar registrar_;
  std::list<Chunk> chunks_;
  std::vector<Packet::Buffer*> free_;  // Has room for all.
  std::size_t total_ = 0;
};

inline Packet::~Packet() {
  if (buffer_ != nullptr && --buffer_->shares == 0) buffer_->pool->free_.push_back(buffer_);
}

}  // namespace sennit::detail

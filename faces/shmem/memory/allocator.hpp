#pragma once

#include <atomic>
#include <map>

#include "sennit/operation.hpp"

namespace sennit::shmem {

/// Deals out a heap without touching it. The same calls give the same offsets on every PE.
class Allocator {
 public:
  /// A cache line, so that objects that different PEs write share none.
  static constexpr std::size_t grain = 64;
  static constexpr std::size_t in_grains(std::size_t size) { return (size + grain - 1) / grain * grain; }

  Allocator() = default;
  explicit Allocator(MutableBytes memory)
      : start_(memory.data()), size_(memory.size() / grain * grain), free_{{memory.data(), size_}} {}

  /// Null if there is no room.
  std::byte* take(std::size_t size, std::size_t alignment);
  void give_back(void* block);
  /// False if it cannot be done where the block is.
  bool resize(void* block, std::size_t size);
  /// 0 unless it is a block.
  [[nodiscard]] std::size_t size_of(void* block) const;
  /// The offset at which the last block ends. Unlike the rest, any thread may call this.
  std::size_t extent() { return std::atomic_ref(extent_).load(); }

 private:
  using Runs = std::map<std::byte*, std::size_t>;

  void carve(Runs::iterator run, std::byte* start, std::size_t size);
  void note_extent();

  std::byte* start_ = nullptr;
  std::size_t size_ = 0;
  std::size_t extent_ = 0;
  Runs free_;
  Runs used_;
};

}  // namespace sennit::shmem

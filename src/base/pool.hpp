#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace sennit::detail {

/// Objects at stable addresses, recycled so that the steady state allocates nothing.
///
/// Each object has an id that can cross the wire: one that is stale or made up finds nothing.
template <typename T>
class Pool {
 public:
  /// `first_generation` is even.
  explicit Pool(std::uint32_t first_generation = 0) : first_generation_(first_generation) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for_each([](T& item) { std::destroy_at(&item); });
  }

  template <typename... Arguments>
  T& make(Arguments&&... arguments) {
    if (free_ == nullptr) [[unlikely]]
      grow();
    Slot& slot = *free_;
    // Without arguments, parentheses would zero the whole object before its members are initialized.
    if constexpr (sizeof...(Arguments) == 0) {
      new (&slot.item) T;
    } else {
      new (&slot.item) T(std::forward<Arguments>(arguments)...);
    }
    free_ = slot.next_free;
    ++slot.generation;
    ++size_;
    return slot.item;
  }

  void recycle(T& item) {
    Slot& slot = slot_of(item);
    std::destroy_at(&item);
    ++slot.generation;
    slot.next_free = std::exchange(free_, &slot);
    --size_;
  }

  [[nodiscard]] static std::uint64_t id_of(T& item) {
    const Slot& slot = slot_of(item);
    return std::uint64_t{slot.generation} << 32 | slot.index;
  }

  [[nodiscard]] T* find(std::uint64_t id) const {
    const auto index = static_cast<std::uint32_t>(id);
    if (index / block_size >= blocks_.size()) return nullptr;
    Slot& slot = (*blocks_[index / block_size])[index % block_size];
    return slot.live() && slot.generation == id >> 32 ? &slot.item : nullptr;
  }

  /// Whether make() would allocate nothing.
  [[nodiscard]] bool has_room() const { return free_ != nullptr; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Visits the live objects in no particular order. The visitor may recycle any of them.
  template <typename Visitor>
  void for_each(Visitor visit) {
    for (std::size_t block = 0; block < blocks_.size() && size_ > 0; ++block) {
      for (Slot& slot : *blocks_[block]) {
        if (slot.live()) visit(slot.item);
      }
    }
  }

 private:
  static constexpr std::uint32_t block_size = 64;

  struct Slot {
    union {
      T item;
    };
    Slot* next_free = nullptr;
    std::uint32_t index = 0;
    std::uint32_t generation = 0;  // Odd while the item lives.

    Slot() {}   // NOLINT(modernize-use-equals-default): the union would delete it
    ~Slot() {}  // NOLINT(modernize-use-equals-default)
    [[nodiscard]] bool live() const { return (generation & 1) != 0; }
  };
  using Block = std::array<Slot, block_size>;

  static Slot& slot_of(T& item) { return *reinterpret_cast<Slot*>(&item); }

  [[gnu::noinline]] void grow() {
    const auto first = static_cast<std::uint32_t>(blocks_.size()) * block_size;
    Block& block = *blocks_.emplace_back(std::make_unique<Block>());
    for (std::uint32_t i = block_size; i-- > 0;) {
      block[i].index = first + i;
      block[i].generation = first_generation_;
      block[i].next_free = std::exchange(free_, &block[i]);
    }
  }

  std::vector<std::unique_ptr<Block>> blocks_;
  Slot* free_ = nullptr;
  std::size_t size_ = 0;
  std::uint32_t first_generation_;
};

}  // namespace sennit::detail

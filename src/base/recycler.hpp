#pragma once

#include <array>
#include <bit>
#include <memory_resource>
#include <utility>

#include "sennit/operation.hpp"

namespace sennit::detail {

/// Keeps some freed blocks of up to the size of an inject, so that the steady state allocates nothing.
///
/// Not std::pmr::unsynchronized_pool_resource, which in libstdc++ 12 crashes after the heap has refused it.
class Recycler final : public std::pmr::memory_resource {
 public:
  Recycler() = default;
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler() override {
    for (Shelf& shelf : shelves_) {
      while (shelf.count > 0) operator delete(shelf.take());
    }
  }

 private:
  static constexpr std::size_t shelf_length = 1024;

  struct Shelf {
    void* first = nullptr;  // Each block starts with the address of the next.
    std::size_t count = 0;

    void* take() {
      --count;
      return std::exchange(first, *static_cast<void**>(first));
    }
  };

  static std::size_t order_of(std::size_t size) {
    return static_cast<std::size_t>(std::bit_width((size - 1) | sizeof(void*)));
  }

  void* do_allocate(std::size_t size, std::size_t /*alignment*/) override {
    if (size > max_inject_size) return operator new(size);
    Shelf& shelf = shelves_[order_of(size)];
    return shelf.count > 0 ? shelf.take() : operator new (std::size_t{1} << order_of(size));
  }

  void do_deallocate(void* block, std::size_t size, std::size_t /*alignment*/) override {
    if (size > max_inject_size || shelves_[order_of(size)].count == shelf_length)
      return operator delete(block);
    Shelf& shelf = shelves_[order_of(size)];
    *static_cast<void**>(block) = std::exchange(shelf.first, block);
    ++shelf.count;
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::array<Shelf, std::bit_width(max_inject_size)> shelves_{};
};

}  // namespace sennit::detail

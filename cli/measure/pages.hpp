#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <type_traits>

#include "support/fd.hpp"

namespace bench {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

/// Zeroed, page-aligned memory, faulted in at once so that no measurement pays for that.
class Pages {
 public:
  enum class Sharing { this_process, with_children };

  explicit Pages(std::size_t size, Sharing sharing = Sharing::this_process);
  /// Maps a file, which other processes may map too.
  Pages(std::size_t size, const Fd& file);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

/// One object that every process forked later sees.
template <typename T>
class Shared {
  static_assert(std::is_trivially_destructible_v<T>, "no one process can know when to destroy it");

 public:
  T& operator*() const { return *object_; }

 private:
  Pages pages_{sizeof(T), Pages::Sharing::with_children};
  T* object_ = new (pages_.bytes().data()) T{};
};

/// Two cache lines, because processors prefetch lines in pairs.
inline constexpr std::size_t kNoFalseSharing = 128;

}  // namespace bench

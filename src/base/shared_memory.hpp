#pragma once

// Memory that can be passed to another process, and that has no name to leave behind.

#include <memory>

#include "base/fd.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

std::size_t page_size();
std::size_t physical_memory();

/// A sealed memfd. Unless it is `sparse`, every page is allocated now, so that touching one cannot raise
/// SIGBUS.
Result<Fd> create_shared_file(const char* name, std::size_t size, bool sparse = false);
/// 0 unless it is a file that its maker can no longer shrink.
std::size_t sealed_size(const Fd& file);

/// Owns a range of addresses.
class Mapping {
 public:
  Mapping() = default;
  /// With nothing behind it yet.
  static Result<Mapping> reserve(std::size_t size);
  /// Private and zeroed. A forked child does not get it: before Linux 5.12 that would leave a NIC with the
  /// child's copy of the pages.
  static Result<Mapping> pinnable(std::size_t size);
  /// Refuses, with `protocol_error`, a file that is not sealed at this size.
  static Result<Mapping> of(const Fd& file, std::size_t size);

  /// Puts `size` bytes of the file, from `offset`, at `at` in the range.
  Status place(std::size_t at, const Fd& file, std::size_t offset, std::size_t size);

  explicit operator bool() const { return start_ != nullptr; }
  [[nodiscard]] std::byte* data() const { return start_.get(); }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* start) const;
  };

  std::unique_ptr<std::byte, Unmap> start_{nullptr, Unmap{0}};
};

}  // namespace sennit::detail

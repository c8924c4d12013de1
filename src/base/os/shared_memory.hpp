#pragma once

// Memory that can be passed to another process, and that has no name to leave behind.

#include <memory>

#include "base/os/fd.hpp"
#include "sennit/operation.hpp"

namespace sennit::detail {

std::size_t page_size();
std::size_t physical_memory();

enum class Rights : std::uint8_t { read, read_write };

/// A memfd whose size is sealed. Unless it is `sparse`, every page is allocated now, so that touching one
/// cannot raise SIGBUS.
Result<Fd> create_shared_file(const char* name, std::size_t size, bool sparse = false);
/// Fixes for good what may be done with the file, by anyone and through any descriptor. Mappings that exist
/// stay writable. False if the kernel refuses, as it does for `read` before Linux 5.1.
bool seal_rights(const Fd& file, Rights rights);

struct SealedFile {
  std::size_t size;
  Rights rights;
};
/// Refuses, with `protocol_error`, a file that its maker could still shrink.
Result<SealedFile> examine(const Fd& file);

class Mapping {
 public:
  Mapping() = default;
  /// Address space only, for place().
  static Result<Mapping> reserve(std::size_t size);
  /// Private and zeroed. A forked child does not get it: before Linux 5.12 that would leave a NIC with the
  /// child's copy of the pages.
  static Result<Mapping> pinnable(std::size_t size);
  /// Refuses, with `protocol_error`, a file that is not sealed at this size.
  static Result<Mapping> of(const Fd& file, std::size_t size, Rights rights = Rights::read_write);

  /// Puts `size` bytes of the file, from `offset`, at `at` in the range.
  Status place(std::size_t at, const Fd& file, std::size_t offset, std::size_t size,
               Rights rights = Rights::read_write);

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

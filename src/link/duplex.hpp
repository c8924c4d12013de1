#pragma once

#include <optional>

#include "base/bytes.hpp"

namespace sennit::detail {

/// Where a read should put its bytes: first `direct`, then `ahead`.
struct ReadBuffers {
  MutableBytes direct;
  MutableBytes ahead;

  [[nodiscard]] std::size_t size() const { return direct.size() + ahead.size(); }
};

/// One connection, which may break at any byte: a socket, or the simulator's.
class Duplex {
 public:
  /// These two return the bytes moved, or 0 if they are to be tried later, or -1 at the end of the stream or
  /// on failure. After a failed write, reads end too once they have had what has come.
  virtual std::ptrdiff_t write(std::span<const Bytes> pieces) = 0;
  virtual std::ptrdiff_t read(const ReadBuffers& into) = 0;
  /// Gives the kernel what has been held back. Returns whether it now has all that was written.
  virtual bool flush() = 0;
  /// About how many bytes a write would take now.
  [[nodiscard]] virtual std::size_t room() const = 0;
  /// At most this many of the last bytes written could not be read if the connection broke now. gVisor cannot
  /// say.
  [[nodiscard]] virtual std::optional<std::size_t> unacknowledged() const = 0;

 protected:
  ~Duplex() = default;
};

}  // namespace sennit::detail

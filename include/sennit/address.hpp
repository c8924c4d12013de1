#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "sennit/status.hpp"

namespace sennit {
inline namespace v1 {

/// Names one endpoint, for as long as it is open. Whoever has the address can send to that endpoint.
class SENNIT_API Address {
 public:
  static constexpr std::size_t size = 64;

  /// An address that names no endpoint.
  Address() = default;

  /// Reads what bytes() gave.
  static Result<Address> from_bytes(std::span<const std::byte> bytes);
  /// Reads what to_string() gave, whatever its letter case and white space.
  static Result<Address> parse(std::string_view text);

  [[nodiscard]] std::span<const std::byte, size> bytes() const noexcept { return bytes_; }
  /// `sennit://` and 128 hexadecimal digits.
  [[nodiscard]] std::string to_string() const;

  friend bool operator==(const Address&, const Address&) = default;

 private:
  std::array<std::byte, size> bytes_{};
};

}  // namespace v1
}  // namespace sennit

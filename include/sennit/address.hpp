#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "sennit/status.hpp"

namespace sennit {
inline namespace v1 {

/// Names one endpoint, for as long as it is open, or a port at which one listens. Whoever has an endpoint's
/// address, and its SENNIT_KEY if it has one, can send to it.
class SENNIT_API Address {
 public:
  static constexpr std::size_t size = 48;

  /// An address that names no endpoint.
  Address() = default;

  /// Reads what bytes() gave.
  static Result<Address> from_bytes(std::span<const std::byte> bytes);
  /// Reads what to_string() gave, whatever its letter case and white space.
  static Result<Address> parse(std::string_view text);
  /// Names whoever listens at "host:port", "[::1]:port" or, on this host, ":port". It asks the system's
  /// resolver, which may block. It also reads what parse() does.
  static Result<Address> resolve(std::string_view text);

  [[nodiscard]] std::span<const std::byte, size> bytes() const noexcept { return bytes_; }
  /// `sennit://` and 96 hexadecimal digits.
  [[nodiscard]] std::string to_string() const;

  /// "host:port" in numbers, if there is a port. Unlike the address, it is no secret.
  [[nodiscard]] std::string location() const;
  /// Whether it came from resolve(), and so names a port and not one endpoint.
  [[nodiscard]] bool names_port() const noexcept;

  friend bool operator==(const Address&, const Address&) = default;

 private:
  std::array<std::byte, size> bytes_{};
};

}  // namespace v1
}  // namespace sennit

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

struct sockaddr;

namespace sennit::detail {

/// An IPv6 address, or an IPv4 one in its mapped form. All zero means none.
struct Ip {
  std::array<std::uint8_t, 16> octets{};

  static Ip v4(std::array<std::uint8_t, 4> o) {
    return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, o[0], o[1], o[2], o[3]}};
  }
  /// Of an AF_INET or AF_INET6 address.
  static Ip of(const sockaddr& address);
  /// The inverse of to_string(). Brackets are optional.
  static std::optional<Ip> parse(std::string text);
  static Ip any_v4() { return v4({}); }
  static Ip loopback_v4() { return v4({127, 0, 0, 1}); }
  static Ip loopback_v6() { return {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}}; }

  [[nodiscard]] bool empty() const { return *this == Ip{}; }
  [[nodiscard]] bool is_v4() const { return *this == v4({octets[12], octets[13], octets[14], octets[15]}); }
  [[nodiscard]] bool is_loopback() const { return is_v4() ? octets[12] == 127 : *this == loopback_v6(); }
  [[nodiscard]] bool is_link_local_v6() const { return octets[0] == 0xfe && (octets[1] & 0xc0) == 0x80; }
  /// "192.0.2.1" or "[2001:db8::1]".
  [[nodiscard]] std::string to_string() const;

  friend auto operator<=>(const Ip&, const Ip&) = default;
};

}  // namespace sennit::detail

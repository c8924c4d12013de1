#include "base/address/contact.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace sennit {
namespace {

constexpr std::string_view scheme = "sennit://";

/// The first bytes of a Contact lie in an Address as they are, up to the upper half of the incarnation's
/// second word. The IP addresses follow, with the IPv6 one's place, from 1, in the reserved byte.
constexpr std::size_t ips_at = offsetof(detail::Contact, ips) - sizeof(std::uint32_t);
constexpr std::size_t shape_at = offsetof(detail::Contact, reserved);

std::size_t packed_size(const detail::Ip& ip) { return ip.is_v4() ? 4 : ip.octets.size(); }

Status bad_address(std::string_view why) {
  return {Errc::invalid_argument, fmt::format("not a Sennit address: {}", why)};
}

constexpr std::size_t released_size = 64;  // Of format 1.

Status other_format(unsigned version) {
  return bad_address(
      fmt::format("it has format {} and this library reads format {}; use one release on both sides", version,
                  detail::Contact::current_version));
}

}  // namespace

Result<Address> Address::from_bytes(std::span<const std::byte> bytes) {
  if (bytes.size() != size) {
    return bytes.size() == released_size && bytes[0] == std::byte{1}
               ? other_format(1)
               : bad_address(fmt::format("it has {} bytes, not {}", bytes.size(), size));
  }
  const auto version = std::to_integer<unsigned>(bytes[0]);
  if (version == 0) return bad_address("it is blank");
  if (version != detail::Contact::current_version) return other_format(version);
  Address address;
  std::ranges::copy(bytes, address.bytes_.begin());
  return address;
}

Result<Address> Address::parse(std::string_view text) {
  const std::string clean = detail::squeeze(text);
  if (!clean.starts_with(scheme)) return bad_address(fmt::format("it does not start with {}", scheme));
  const std::string_view digits = std::string_view(clean).substr(scheme.size());
  if (const auto bad = digits.find_first_not_of("0123456789abcdef"); bad != std::string_view::npos) {
    return bad_address(fmt::format("{:?} is not a hexadecimal digit", digits.substr(bad, 1)));
  }
  if (digits.size() == 2 * released_size && digits.starts_with("01")) return other_format(1);
  if (digits.size() != 2 * size)
    return bad_address(fmt::format("it has {} digits, not {}; copy all of it", digits.size(), 2 * size));
  std::array<unsigned char, size> raw{};
  for (std::size_t i = 0; i < size; ++i)
    std::from_chars(digits.data() + 2 * i, digits.data() + 2 * i + 2, raw[i], 16);
  return from_bytes(detail::bytes_of(raw));
}

std::string Address::to_string() const {
  std::string text(scheme);
  for (const std::byte each : bytes_) text += fmt::format("{:02x}", std::to_integer<unsigned>(each));
  return text;
}

std::string Address::location() const { return detail::Contact::of(*this).location(); }

bool Address::names_port() const noexcept {
  return *this != Address() && detail::Contact::of(*this).names_port();
}

namespace detail {

Ips fit_in_address(std::span<const Ip> wanted) {
  Ips fitted{};
  std::size_t count = 0;
  std::size_t room = Address::size - ips_at;
  for (const Ip& ip : wanted) {
    if (ip.empty() || packed_size(ip) > room) continue;
    room -= packed_size(ip);
    fitted[count++] = ip;
  }
  return fitted;
}

Contact Contact::of(const Address& address) {
  Contact contact;
  std::memcpy(static_cast<void*>(&contact), address.bytes().data(), ips_at);
  const std::size_t v6_place = std::exchange(contact.reserved, 0);
  Bytes rest = Bytes(address.bytes()).subspan(ips_at);
  for (std::size_t i = 0; i < contact.ips.size(); ++i) {
    std::array<std::uint8_t, 4> v4{};
    if (i + 1 == v6_place ? !take(rest, contact.ips[i]) : !take(rest, v4) || Ip::v4(v4) == Ip::any_v4())
      break;
    if (i + 1 != v6_place) contact.ips[i] = Ip::v4(v4);
  }
  return contact;
}

Address Contact::address() const {
  std::array<std::byte, Address::size> bytes{};
  std::byte* next = std::copy_n(bytes_of(*this).data(), ips_at, bytes.data());
  const Ips fitted = fit_in_address(ips);
  for (std::size_t i = 0; i < fitted.size() && !fitted[i].empty(); ++i) {
    if (!fitted[i].is_v4()) bytes[shape_at] = static_cast<std::byte>(i + 1);
    next = std::ranges::copy(bytes_of(fitted[i]).last(packed_size(fitted[i])), next).out;
  }
  return Address::from_bytes(bytes).value();
}

std::string Contact::location() const {
  if (names_port()) return fmt::format("{}:{}", ips[0].empty() ? "" : ips[0].to_string(), port);
  if (port == 0) return fmt::format("host {:08x}", host());
  return fmt::format("{}:{}", ips[0].empty() ? "localhost" : ips[0].to_string(), port);
}

}  // namespace detail
}  // namespace sennit

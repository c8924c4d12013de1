#include "base/address/contact.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace sennit {
namespace {

constexpr std::string_view scheme = "sennit://";

Status bad_address(std::string_view why) {
  return {Errc::invalid_argument, fmt::format("not a Sennit address: {}", why)};
}

}  // namespace

Result<Address> Address::from_bytes(std::span<const std::byte> bytes) {
  if (bytes.size() != size) return bad_address(fmt::format("it has {} bytes, not {}", bytes.size(), size));
  const auto contact = detail::load<detail::Contact>(bytes.data());
  if (contact.version == 0) return bad_address("it is blank");
  if (contact.version != detail::Contact::current_version) {
    return bad_address(
        fmt::format("it has format {} and this library reads format {}; use one release on both sides",
                    contact.version, detail::Contact::current_version));
  }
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

Contact Contact::of(const Address& address) { return load<Contact>(address.bytes().data()); }

Address Contact::address() const { return Address::from_bytes(bytes_of(*this)).value(); }

std::string Contact::location() const {
  if (names_port()) return fmt::format("{}:{}", ips[0].empty() ? "" : ips[0].to_string(), port);
  if (port == 0) return fmt::format("host {:08x}", host());
  return fmt::format("{}:{}", ips[0].empty() ? "localhost" : ips[0].to_string(), port);
}

}  // namespace detail
}  // namespace sennit

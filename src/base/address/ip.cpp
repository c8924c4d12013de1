#include "base/address/ip.hpp"

#include <arpa/inet.h>

#include <bit>

namespace sennit::detail {

Ip Ip::of(const sockaddr& address) {
  if (address.sa_family == AF_INET)
    return v4(
        std::bit_cast<std::array<std::uint8_t, 4>>(reinterpret_cast<const sockaddr_in&>(address).sin_addr));
  return std::bit_cast<Ip>(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

std::optional<Ip> Ip::parse(std::string text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  Ip ip = any_v4();
  if (inet_pton(AF_INET, text.c_str(), &ip.octets[12]) == 1 ||
      inet_pton(AF_INET6, text.c_str(), ip.octets.data()) == 1)
    return ip;
  return std::nullopt;
}

std::string Ip::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (is_v4()) return inet_ntop(AF_INET, &octets[12], text.data(), text.size());
  return '[' + std::string(inet_ntop(AF_INET6, octets.data(), text.data(), text.size())) + ']';
}

}  // namespace sennit::detail

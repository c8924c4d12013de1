#include "base/ip.hpp"

#include <arpa/inet.h>

namespace sennit::detail {

std::string Ip::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (is_v4()) return inet_ntop(AF_INET, &octets[12], text.data(), text.size());
  return '[' + std::string(inet_ntop(AF_INET6, octets.data(), text.data(), text.size())) + ']';
}

}  // namespace sennit::detail

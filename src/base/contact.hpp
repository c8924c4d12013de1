#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/ip.hpp"
#include "sennit/address.hpp"

namespace sennit::detail {

/// Random, and so the identity of one endpoint. Knowing it is the right to talk to that endpoint.
using Incarnation = std::array<std::uint64_t, 2>;

/// The fields of an Address, as they lie in its 64 bytes.
struct Contact {
  static constexpr std::uint8_t current_version = 1;
  static constexpr std::uint8_t offers_shm = 1;
  static constexpr std::uint8_t offers_tcp = 2;

  std::uint8_t version = current_version;
  std::uint8_t offers = 0;
  std::uint16_t port = 0;
  std::uint32_t reserved = 0;
  std::uint64_t place = 0;  ///< A hash of the boot id and the network namespace.
  Incarnation incarnation{};
  std::array<Ip, 2> ips{};

  static Contact of(const Address& address);
  [[nodiscard]] Address address() const;
  /// Where the endpoint is, for messages. It leaves out the incarnation, which is a secret.
  [[nodiscard]] std::string location() const;
};
static_assert(sizeof(Contact) == Address::size);

}  // namespace sennit::detail

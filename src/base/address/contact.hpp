#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/address/ip.hpp"
#include "sennit/address.hpp"

namespace sennit::detail {

/// Random, and so the identity of one endpoint. Knowing it is the right to talk to that endpoint.
using Incarnation = std::array<std::uint64_t, 2>;

/// The fields of an Address, as they lie in its 64 bytes.
struct Contact {
  static constexpr std::uint8_t current_version = 1;
  static constexpr std::uint8_t has_shm = 1;
  static constexpr std::uint8_t has_tcp = 2;
  static constexpr std::uint8_t bound =
      4;  ///< It listens only at its `ips`, so loopback does not lead to it.
  static constexpr std::uint8_t dial_as_given = 8;  ///< The `ips` are as seen from here.
  static constexpr std::uint8_t has_rc = 16;
  static constexpr std::uint8_t has_ud = 32;
  static constexpr std::uint8_t has_ofi = 64;
  static constexpr std::uint8_t has_any_link = has_shm | has_tcp | has_rc | has_ud | has_ofi;

  std::uint8_t version = current_version;
  std::uint8_t links = 0;
  std::uint16_t port = 0;
  std::uint16_t key_hint = 0;  ///< A little of the job key's hash, to name a mismatch early. 0 for no key.
  std::uint16_t reserved = 0;
  std::uint64_t place = 0;  ///< A hash of the boot id and the network namespace.
  Incarnation incarnation{};
  std::array<Ip, 2> ips{};

  static Contact of(const Address& address);
  [[nodiscard]] Address address() const;
  [[nodiscard]] bool names_port() const { return incarnation == Incarnation{}; }
  /// Where the endpoint is, for messages. It leaves out the incarnation, which is a secret.
  [[nodiscard]] std::string location() const;
};
static_assert(sizeof(Contact) == Address::size);

inline constexpr std::string_view key_mismatch =
    "its job key is not this endpoint's; give both the same SENNIT_KEY";

}  // namespace sennit::detail

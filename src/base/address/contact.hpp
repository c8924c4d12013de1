#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/address/ip.hpp"
#include "sennit/address.hpp"

namespace sennit::detail {

/// 96 random bits, and so the identity of one endpoint. Knowing it is the right to talk to that endpoint.
using Incarnation = std::array<std::uint64_t, 2>;

/// The IP addresses for first contact, best first, and then empty ones.
using Ips = std::array<Ip, 5>;
/// Those of `wanted` that an Address has room for: five IPv4 addresses, or one of each family.
Ips fit_in_address(std::span<const Ip> wanted);

/// The fields of an Address.
struct Contact {
  static constexpr std::uint8_t current_version = 2;
  // The bits of `links`.
  static constexpr std::uint8_t has_shm = 1;
  static constexpr std::uint8_t has_tcp = 2;
  static constexpr std::uint8_t bound = 4;          ///< It listens only at its `ips`, and not at loopback.
  static constexpr std::uint8_t dial_as_given = 8;  ///< The `ips` are as seen from here.
  static constexpr std::uint8_t has_rc = 16;
  static constexpr std::uint8_t has_ud = 32;
  static constexpr std::uint8_t has_ofi = 64;
  static constexpr std::uint8_t has_any_link = 0xff & ~(bound | dial_as_given);

  std::uint8_t version = current_version;
  std::uint8_t links = 0;
  std::uint16_t port = 0;
  std::uint8_t key_hint = 0;  ///< A little of the job key's hash, to name a mismatch early. 0 for no key.
  std::uint8_t reserved = 0;
  std::uint16_t directory_hint = 0;  ///< A little of the hash of its SENNIT_RUN_DIR's device and inode.
  std::uint64_t place = 0;  ///< A hash of the boot id, with the network namespace mixed into its lower half.
  Incarnation incarnation{};
  Ips ips{};

  static Contact of(const Address& address);
  [[nodiscard]] Address address() const;
  /// The same in every network namespace of a host. Two hosts may have one by chance.
  [[nodiscard]] std::uint32_t host() const { return static_cast<std::uint32_t>(place >> 32); }
  [[nodiscard]] bool names_port() const { return incarnation == Incarnation{}; }
  /// Where the endpoint is, for messages. It leaves out the incarnation, which is a secret.
  [[nodiscard]] std::string location() const;
};
static_assert(sizeof(Contact) == 112);  // It is part of a Hello.

struct LinkKind {
  std::string_view name;  ///< In SENNIT_LINKS.
  std::uint8_t bit;       ///< In Contact::links and Settings::links.
};

/// The links between processes, best first. Those from `rc` on are the stream layer's.
inline constexpr auto link_kinds = std::to_array<LinkKind>({{"shm", Contact::has_shm},
                                                            {"rc", Contact::has_rc},
                                                            {"ud", Contact::has_ud},
                                                            {"ofi", Contact::has_ofi},
                                                            {"tcp", Contact::has_tcp}});

inline constexpr std::string_view key_mismatch =
    "its job key is not this endpoint's; give both the same SENNIT_KEY";

}  // namespace sennit::detail

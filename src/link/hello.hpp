#pragma once

#include "base/contact.hpp"
#include "base/crypto.hpp"

namespace sennit::detail {

/// The first bytes on every stream. It says who is speaking, and proves that the speaker knows the
/// listener's incarnation without repeating it.
struct Hello {
  static constexpr std::array<char, 6> sennit{'S', 'E', 'N', 'N', 'I', 'T'};
  static constexpr std::uint16_t wire_version = 1;

  std::array<char, 6> magic = sennit;
  std::uint16_t version = wire_version;
  std::uint64_t reserved = 0;
  Contact from;
  Digest proof{};

  static Hello make(const Contact& from, const Incarnation& to);
  /// Whether this is a hello meant for `self`, and if not, why.
  Status check(const Incarnation& self) const;
  /// Whether this is `peer`'s answer to a hello from `self`.
  [[nodiscard]] bool answers(const Incarnation& self, const Incarnation& peer) const {
    return check(self).ok() && from.incarnation == peer;
  }
};
static_assert(sizeof(Hello) == 96);

}  // namespace sennit::detail

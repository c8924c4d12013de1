#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address/ip.hpp"

namespace sennit::detail {

/// The value of SENNIT_INTERFACES: which of this host's addresses may be used, and which are preferred.
struct InterfaceFilter {
  /// An interface's name, perhaps with the shell's wildcards, or an address or a CIDR block.
  struct Pattern {
    std::string text;
    std::optional<Ip> network{};
    unsigned prefix_length = 0;  ///< Of the 128 bits of an Ip.

    [[nodiscard]] bool matches(std::string_view name, const Ip& ip) const;
  };

  static std::optional<InterfaceFilter> parse(std::string_view text);

  [[nodiscard]] bool takes_all() const { return wanted.empty() && excluded.empty(); }
  /// Lower is better. Nothing if the address is not to be used.
  [[nodiscard]] std::optional<std::size_t> rank(std::string_view name, const Ip& ip) const;

  std::vector<Pattern> wanted;  ///< Best first. If there are none, every interface is.
  std::vector<Pattern> excluded;
};

}  // namespace sennit::detail

#pragma once

#include <span>
#include <string_view>

namespace sennit::detail {

/// The word that was probably meant, whatever the letter case. Empty if none is close.
std::string_view nearest(std::string_view typed, std::span<const std::string_view> words);

}  // namespace sennit::detail

#pragma once

#include <string>
#include <string_view>

#include "support/text.hpp"

namespace cli {

/// Makes text safe as the content or as a quoted attribute of an HTML or SVG element.
inline std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    safe += special ? "&#" + std::to_string(c) + ';' : std::string(1, c);
  }
  return safe;
}

}  // namespace cli

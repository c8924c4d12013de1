#pragma once

#include <cstdint>
#include <string_view>

#include "sennit/export.hpp"

namespace sennit {
inline namespace v1 {

enum class LogLevel : std::uint8_t { off = 0, error = 1, warn = 2, info = 3, debug = 4 };

/// Writes a line to Sennit's log (stderr) if SENNIT_LOG admits `level`. For layers built on Sennit.
SENNIT_API void log(LogLevel level, std::string_view text) noexcept;

/// The library's version, such as "0.2.0". It is a literal.
SENNIT_API std::string_view version() noexcept;

}  // namespace v1
}  // namespace sennit

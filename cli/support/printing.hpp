#pragma once

// Standard output, for the subcommands that report.

#include <nlohmann/json.hpp>
#include <string_view>

namespace cli {

using Json = nlohmann::ordered_json;

/// On one line, unless there is an indent. Bytes that are not UTF-8 are replaced.
std::string to_text(const Json& value, int indent = -1);

/// At once. Throws if it cannot be written.
void print_text(std::string_view text);
/// Without control characters.
void print_line(std::string_view line);
/// The members, behind the format's number and Sennit's version.
void print_json(const Json& members);

}  // namespace cli

#pragma once

// Numbers and lists as people type and read them.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cli {

/// Reads a list such as "8, 64k 1.5 MiB", in powers of 1,024. Returns it sorted and without repeats.
/// `option` names it in the Failure that a mistake throws.
std::vector<std::uint64_t> parse_quantities(std::string_view option, std::string_view list);

/// "64 KiB", in the largest unit that is exact.
std::string format_size(std::uint64_t bytes);

/// At least three significant digits, and no exponent.
std::string format_figure(double value);

/// Replaces control characters, so that text from a file or a peer cannot drive a terminal.
std::string printable(std::string_view text);

/// Without the white space around it.
std::string_view trimmed(std::string_view text);

/// The parts between separators that are not blank, trimmed.
std::vector<std::string> split(std::string_view text, char separator);

/// Empty if the file cannot be read.
std::string first_line_of(const std::string& file);

std::string host_name();

/// As one word for a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace cli

#pragma once

// Values as people type or paste them. Letter case and surrounding white space never matter.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sennit/operation.hpp"

namespace sennit::detail {

/// In lower case, without any white space.
std::string squeeze(std::string_view text);
/// Without the quotes and white space around it, and with plain spaces, dashes and quotes for typeset ones.
std::string unquote(std::string_view text);
/// The words between commas, semicolons or white space. The list may be in brackets, and each word in quotes.
std::vector<std::string> split_list(std::string_view text);

/// A list in which `^` excludes the word after it, or at the start every word, as in Open MPI, UCX and NCCL.
struct WordList {
  std::vector<std::string> included;
  std::vector<std::string> excluded;
};
/// The words are in lower case.
WordList split_selection(std::string_view text);
std::string_view trim(std::string_view text);
/// Digits alone.
std::optional<std::uint16_t> parse_port(std::string_view text);
/// "on", "1", "true", "yes", "y", "enabled" and their opposites.
std::optional<bool> parse_switch(std::string_view text);
/// "4096", "64k", "64 KiB", "1.5G", "2Gi". Every unit is a power of 1,024.
std::optional<std::uint64_t> parse_size(std::string_view text);
/// "30" (seconds), "1.5s", "200 ms", "2 minutes", "1m30s", "inf".
std::optional<Duration> parse_duration(std::string_view text);

}  // namespace sennit::detail

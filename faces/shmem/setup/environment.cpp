#include "setup/environment.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "sennit/log.hpp"

namespace sennit::shmem {
namespace {

const char* variable(std::string_view name) {
  const char* value = std::getenv(fmt::format("SHMEM_{}", name).c_str());
  return value != nullptr ? value : std::getenv(fmt::format("SMA_{}", name).c_str());
}

/// By the specification's grammar, which ignores all that follows the multiplier.
std::optional<std::size_t> parse_heap_size(std::string_view text) {
  double size = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), size);
  const std::size_t unit = rest == text.end() ? 0 : std::string_view("bkmgt").find(*rest);
  if (error != std::errc() || unit == std::string_view::npos) return std::nullopt;
  size = std::ceil(std::ldexp(size, 10 * static_cast<int>(unit)));
  return size >= 0 && size < 0x1p60 ? std::optional(static_cast<std::size_t>(size)) : std::nullopt;
}

}  // namespace

Result<Environment> Environment::read() {
  Environment environment;
  environment.debug = variable("DEBUG") != nullptr;
  const std::string_view typed = variable("SYMMETRIC_SIZE") != nullptr ? variable("SYMMETRIC_SIZE") : "";
  std::string text;
  for (const char each : typed) {
    const auto letter = static_cast<unsigned char>(each);
    if (std::isspace(letter) == 0) text += static_cast<char>(std::tolower(letter));
  }
  const std::optional<std::size_t> size = text.empty() ? environment.heap_size : parse_heap_size(text);
  if (!size)
    return Status(
        Errc::invalid_argument,
        fmt::format("SHMEM_SYMMETRIC_SIZE is {:?}, but must be a size such as 512M or 1.5G", typed));
  environment.heap_size = *size;
  return environment;
}

void Environment::print() const {
  const bool info = variable("INFO") != nullptr;
  if (info || variable("VERSION") != nullptr) fmt::print(stderr, "Sennit {}, OpenSHMEM 1.6\n", version());
  if (!info) return;
  fmt::print(stderr,
             "SHMEM_SYMMETRIC_SIZE  The size of each PE's heap, such as 512M. It is {} bytes.\n"
             "SHMEM_DEBUG           If set, the log says which link each PE gets, as with SENNIT_LOG=info.\n"
             "SHMEM_VERSION         If set, the version is printed.\n"
             "SHMEM_INFO            If set, this is printed.\n",
             heap_size);
}

}  // namespace sennit::shmem

#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

namespace cli {

/// The exit codes, which scripts rely on.
enum class Exit : std::uint8_t { ok = 0, failed = 1, bad_input = 2, no_peer = 3 };

/// Ends the command with a message and an exit code. Any other exception gives `Exit::failed`.
class Failure : public std::runtime_error {
 public:
  Failure(Exit code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] Exit code() const noexcept { return code_; }

 private:
  Exit code_;
};

/// Writes a line to stderr. It is no failure if that is closed or full.
void remark(const std::string& line);

/// Runs `body`, and prints what it throws.
int exit_code_of(const std::function<void()>& body);

}  // namespace cli

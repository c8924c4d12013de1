#pragma once

#include <span>

namespace cli {

/// Runs the words, which a null pointer follows, and passes signals on to them. Returns the status of
/// waitpid(). If they cannot be run, it exits as a shell would.
int launch(std::span<char*> command);

/// Ends this process in the same way.
[[noreturn]] void end_like(int status);

}  // namespace cli

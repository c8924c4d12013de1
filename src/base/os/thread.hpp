#pragma once

#include <sys/types.h>

#include <functional>
#include <thread>

#include "sennit/status.hpp"

namespace sennit::detail {

/// A thread on which none of the program's signals lands.
Result<std::thread> start_thread(const char* name, std::function<void()> body);

// glibc has wrapped gettid(2) and tgkill(2) only since 2.30.

pid_t thread_id();
bool thread_exists(pid_t process, pid_t thread);

}  // namespace sennit::detail

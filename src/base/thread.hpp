#pragma once

#include <functional>
#include <thread>

#include "sennit/status.hpp"

namespace sennit::detail {

/// A thread on which none of the program's signals lands.
Result<std::thread> start_thread(const char* name, std::function<void()> body);

}  // namespace sennit::detail

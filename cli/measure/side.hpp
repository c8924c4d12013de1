#pragma once

#include "measure/cache_line.hpp"
#include "measure/control.hpp"

namespace bench {

/// What each of the two processes is given.
struct Side {
  bool leader;  ///< The leader sends first, keeps the time and prints the result.
  const Control& control;
  CacheLinePingPong* cache_line = nullptr;  ///< Null on both sides if they share no memory.
};

}  // namespace bench

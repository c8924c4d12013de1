#pragma once

// The executable, whose global variables are symmetric.

#include "job.hpp"

namespace sennit::shmem {

struct Program {
  static Program inspect();

  std::vector<Segment> segments;  ///< The writable ones first.
  /// Equal in two processes only if an offset in a segment names the same variable in both.
  std::uint64_t digest = 0;
  std::string path;
};

}  // namespace sennit::shmem

#pragma once

// The variables that OpenSHMEM defines.

#include "sennit/status.hpp"

namespace sennit::shmem {

struct Environment {
  static Result<Environment> read();
  /// Writes to stderr what SHMEM_VERSION and SHMEM_INFO ask for.
  void print() const;

  std::size_t heap_size = 256 << 20;
  bool debug = false;
};

}  // namespace sennit::shmem

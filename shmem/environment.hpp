#pragma once

// The variables that OpenSHMEM defines.

#include "sennit/status.hpp"

namespace sennit::shmem {

struct Environment {
  static Result<Environment> read();
  /// Writes to stderr what SHMEM_VERSION and SHMEM_INFO ask for.
  void print() const;

  std::size_t heap_size = std::size_t{1} << 30;
  bool debug = false;
};

}  // namespace sennit::shmem

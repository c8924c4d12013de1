#pragma once

#include "gpu.h"
#include "layout.h"

/// A buffer of the program's, and its bytes in one piece of the host's memory.
struct flat {
  void* buffer;
  size_t count;
  ompi_datatype_t* type;
  sennit_piece piece;
  void* copy;
};

/// Returns false if there is no memory. `reads` says whether the collective reads the buffer.
bool flatten(struct flat* it, const void* buffer, size_t count, ompi_datatype_t* type, bool reads);
/// Returns the collective's error class. `writes` says whether it has written the buffer.
int unflatten(struct flat* it, int error, bool writes);

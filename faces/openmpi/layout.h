#pragma once

// Where the bytes of a buffer of some datatype lie, and how they are packed and unpacked.

#include "open_mpi.h"

/// Whether the bytes are in one piece. Its size is set either way.
static inline bool is_contiguous(const void* buffer, size_t count, const ompi_datatype_t* type,
                                 sennit_piece* piece) {
  const opal_datatype_t* it = &type->super;
  piece->data = (char*)buffer + it->true_lb;
  piece->size = count * it->size;
  return OPAL_LIKELY((it->flags & OPAL_DATATYPE_FLAG_NO_GAPS) != 0) || piece->size == 0 ||
         (count == 1 && (it->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) != 0);
}

/// A buffer that is not contiguous. Its datatype must outlive it.
struct layout {
  size_t size;
  bool strided;  ///< Each item is `blocks` blocks at equal distances.
  char* first;
  size_t block;
  size_t blocks;
  ptrdiff_t stride;
  ptrdiff_t extent;
  // Otherwise Open MPI's convertor does the work.
  opal_convertor_t convertor;
  size_t converted;
  char ahead[64];  ///< What it has packed beyond what was asked for, since it cannot stop within an element.
  size_t ahead_size;
  bool on_gpu;        ///< The convertor then only says where the runs of bytes are.
  struct iovec rest;  ///< Of the last run that it has given.
};

/// Returns null if there is no memory.
struct layout* layout_to_pack(const void* buffer, size_t count, ompi_datatype_t* type);
struct layout* layout_to_unpack(void* buffer, size_t count, ompi_datatype_t* type);
/// It may be null.
void free_layout(struct layout* layout);

/// These are a sennit_packer's and a sennit_unpacker's functions, with a layout for their state.
void pack_layout(void* layout, size_t offset, void* into, size_t size);
void unpack_layout(void* layout, size_t offset, const void* from, size_t size);

/// The same for a whole buffer of any datatype. They return false if there is no memory.
bool pack_all(void* into, const void* buffer, size_t count, ompi_datatype_t* type);
bool unpack_all(const void* from, void* buffer, size_t count, ompi_datatype_t* type);

/// Does what a message from the first buffer to the second would, and returns one of MPI's error classes.
int copy_items(const void* from, size_t from_count, ompi_datatype_t* from_type, void* to, size_t to_count,
               ompi_datatype_t* to_type);

#include "coll/flat.h"

bool flatten(struct flat* it, const void* buffer, size_t count, ompi_datatype_t* type, bool reads) {
  *it = (struct flat){.buffer = (void*)buffer, .count = count, .type = type};
  if (is_contiguous(buffer, count, type, &it->piece) && !is_on_gpu(it->piece.data, it->piece.size))
    return true;
  it->piece.data = it->copy = malloc(it->piece.size);
  return it->copy != NULL && (!reads || pack_all(it->copy, buffer, count, type));
}

int unflatten(struct flat* it, int error, bool writes) {
  if (it->copy == NULL) return error;
  if (error == MPI_SUCCESS && writes && !unpack_all(it->copy, it->buffer, it->count, it->type))
    error = MPI_ERR_NO_MEM;
  free(it->copy);
  return error;
}

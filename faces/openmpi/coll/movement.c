// The collectives that only move bytes. The ranks' datatypes may differ, so one that is not contiguous cannot
// hand the collective to another component: it packs its buffer.

#include "coll/coll.h"
#include "gpu.h"

/// A buffer of the program's, and its bytes in one piece of the host's memory.
struct flat {
  void* buffer;
  size_t count;
  ompi_datatype_t* type;
  sennit_piece piece;
  void* copy;
};

/// Returns false if there is no memory. `reads` says whether the collective reads the buffer.
static bool flatten(struct flat* it, const void* buffer, size_t count, ompi_datatype_t* type, bool reads) {
  *it = (struct flat){.buffer = (void*)buffer, .count = count, .type = type};
  if (is_contiguous(buffer, count, type, &it->piece) && !is_on_gpu(it->piece.data, it->piece.size))
    return true;
  it->piece.data = it->copy = malloc(it->piece.size);
  return it->copy != NULL && (!reads || pack_all(it->copy, buffer, count, type));
}

/// Returns the collective's error class. `writes` says whether it has written the buffer.
static int unflatten(struct flat* it, int error, bool writes) {
  if (it->copy == NULL) return error;
  if (error == MPI_SUCCESS && writes && !unpack_all(it->copy, it->buffer, it->count, it->type))
    error = MPI_ERR_NO_MEM;
  free(it->copy);
  return error;
}

static int barrier(ompi_communicator_t* comm, mca_coll_base_module_t* module) {
  static const sennit_collective_args what = {.kind = SENNIT_BARRIER};
  return run_collective(module, comm, &what);
}

static int broadcast(void* buffer, int count, ompi_datatype_t* type, int root, ompi_communicator_t* comm,
                     mca_coll_base_module_t* module) {
  const bool is_root = root == comm->c_my_rank;
  struct flat all;
  if (!flatten(&all, buffer, (size_t)count, type, is_root)) return unflatten(&all, MPI_ERR_NO_MEM, false);
  const sennit_collective_args what = {.kind = SENNIT_BROADCAST,
                                       .result = all.piece.data,
                                       .result_size = all.piece.size,
                                       .root = (size_t)root};
  return unflatten(&all, run_collective(module, comm, &what), !is_root);
}

/// An all-gather or an all-to-all.
static int trade(sennit_collective_kind kind, const void* source, int sent, ompi_datatype_t* sent_type,
                 void* result, int received, ompi_datatype_t* received_type, ompi_communicator_t* comm,
                 mca_coll_base_module_t* module) {
  const size_t ranks = (size_t)ompi_comm_size(comm);
  const size_t blocks_sent = kind == SENNIT_ALL_TO_ALL ? ranks : 1;
  const bool in_place = source == MPI_IN_PLACE;
  struct flat from = {.copy = NULL};
  struct flat into;
  int error = MPI_ERR_NO_MEM;
  if (flatten(&into, result, ranks * (size_t)received, received_type, in_place) &&
      (in_place || flatten(&from, source, blocks_sent * (size_t)sent, sent_type, true))) {
    const size_t block = into.piece.size / ranks;
    if (in_place)
      from.piece =
          (sennit_piece){(char*)into.piece.data + (blocks_sent == 1 ? (size_t)comm->c_my_rank * block : 0),
                         blocks_sent * block};
    const sennit_collective_args what = {.kind = kind,
                                         .source = from.piece.data,
                                         .source_size = from.piece.size,
                                         .result = into.piece.data,
                                         .result_size = into.piece.size};
    error = run_collective(module, comm, &what);
  }
  return unflatten(&into, unflatten(&from, error, false), true);
}

static int all_gather(const void* source, int sent, ompi_datatype_t* sent_type, void* result, int received,
                      ompi_datatype_t* received_type, ompi_communicator_t* comm,
                      mca_coll_base_module_t* module) {
  return trade(SENNIT_ALL_GATHER, source, sent, sent_type, result, received, received_type, comm, module);
}

static int all_to_all(const void* source, int sent, ompi_datatype_t* sent_type, void* result, int received,
                      ompi_datatype_t* received_type, ompi_communicator_t* comm,
                      mca_coll_base_module_t* module) {
  return trade(SENNIT_ALL_TO_ALL, source, sent, sent_type, result, received, received_type, comm, module);
}

void offer_data_movement(mca_coll_base_module_t* module) {
  module->coll_barrier = barrier;
  module->coll_bcast = broadcast;
  module->coll_allgather = all_gather;
  module->coll_alltoall = all_to_all;
}

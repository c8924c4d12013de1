// Reductions of numbers with the predefined operations. All ranks name the same type and operation, so they
// all hand any other to the stock component.

#include "coll/coll.h"
#include "gpu.h"
#include "numbers.h"

struct reduction {
  sennit_collective_kind kind;
  const void* source;  ///< May be MPI_IN_PLACE.
  void* result;
  int count;  ///< Of the result.
  ompi_datatype_t* type;
  ompi_op_t* op;
  int root;
  ompi_communicator_t* comm;
  mca_coll_base_module_t* module;
};

static inline size_t source_count(const struct reduction* it) {
  return (size_t)it->count * (it->kind == SENNIT_REDUCE_SCATTER ? (size_t)ompi_comm_size(it->comm) : 1);
}

__attribute__((noinline)) static int run_on_stock(struct reduction it) {
  const mca_coll_base_comm_coll_t* stock = &((sennit_coll_t*)it.module)->stock;
#define STOCK(name, ...) \
  stock->coll_##name(it.source, it.result, it.count, it.type, it.op, __VA_ARGS__, stock->coll_##name##_module)
  switch (it.kind) {
    case SENNIT_REDUCE: return STOCK(reduce, it.root, it.comm);
    case SENNIT_REDUCE_SCATTER: return STOCK(reduce_scatter_block, it.comm);
    case SENNIT_SCAN: return STOCK(scan, it.comm);
    case SENNIT_EXCLUSIVE_SCAN: return STOCK(exscan, it.comm);
    default: return STOCK(allreduce, it.comm);
  }
#undef STOCK
}

__attribute__((always_inline)) static inline int run_on_host(struct reduction it) {
  sennit_collective_args what = {.kind = it.kind,
                                 .source = it.source == MPI_IN_PLACE ? it.result : it.source,
                                 .source_size = source_count(&it) * it.type->super.size,
                                 .result = it.result,
                                 .result_size = (size_t)it.count * it.type->super.size,
                                 .root = (size_t)it.root};
  // Every type has a sum.
  const bool has_it = number_type_of(it.type, &what.type) && operation_of(it.op, &what.op) &&
                      (what.op == SENNIT_SUM || sennit_element_size(what.op, what.type) != 0);
  return has_it ? run_collective(it.module, it.comm, &what) : run_on_stock(it);
}

static inline bool has_gpu_items(const void* buffer, const struct reduction* it) {
  return buffer != MPI_IN_PLACE &&
         is_on_gpu((const char*)buffer + it->type->super.true_lb, (size_t)it->count * it->type->super.size);
}

/// Points `buffer` at new room on the host for its items, as they lie, and copies them there if they are
/// read. `room` is for the caller to free.
static int bring(void** buffer, size_t count, ompi_datatype_t* type, bool reads, void** room) {
  ptrdiff_t gap = 0;
  *room = malloc((size_t)opal_datatype_span(&type->super, count, &gap));
  if (*room == NULL) return MPI_ERR_NO_MEM;
  const void* const on_gpu = *buffer;
  *buffer = (char*)*room - gap;
  return reads ? copy_items(on_gpu, count, type, *buffer, count, type) : MPI_SUCCESS;
}

__attribute__((noinline)) static int run_on_copies(struct reduction it) {
  const int rank = it.comm->c_my_rank;
  const bool has_result =
      it.kind == SENNIT_REDUCE ? rank == it.root : it.kind != SENNIT_EXCLUSIVE_SCAN || rank > 0;
  const bool in_place = it.source == MPI_IN_PLACE;
  const size_t count = (size_t)it.count;
  void* const result = it.result;
  void* rooms[2] = {NULL, NULL};
  int error = MPI_SUCCESS;
  if (has_gpu_items(it.source, &it))
    error = bring((void**)&it.source, source_count(&it), it.type, true, &rooms[0]);
  if (error == MPI_SUCCESS && has_gpu_items(result, &it))
    error = bring(&it.result, in_place ? source_count(&it) : count, it.type, in_place, &rooms[1]);
  if (error == MPI_SUCCESS) error = run_on_host(it);
  if (error == MPI_SUCCESS && has_result && rooms[1] != NULL)
    error = copy_items(it.result, count, it.type, result, count, it.type);
  free(rooms[0]);
  free(rooms[1]);
  return error;
}

__attribute__((always_inline)) static inline int run_reduction(struct reduction it) {
  return OPAL_UNLIKELY(takes_gpu_buffers) && (has_gpu_items(it.source, &it) || has_gpu_items(it.result, &it))
             ? run_on_copies(it)
             : run_on_host(it);
}

#define WITHOUT_ROOT(function, kind)                                                                     \
  static int function(const void* source, void* result, int count, ompi_datatype_t* type, ompi_op_t* op, \
                      ompi_communicator_t* comm, mca_coll_base_module_t* module) {                       \
    return run_reduction((struct reduction){kind, source, result, count, type, op, 0, comm, module});    \
  }
WITHOUT_ROOT(all_reduce, SENNIT_ALL_REDUCE)
WITHOUT_ROOT(reduce_scatter, SENNIT_REDUCE_SCATTER)
WITHOUT_ROOT(scan, SENNIT_SCAN)
WITHOUT_ROOT(exclusive_scan, SENNIT_EXCLUSIVE_SCAN)
#undef WITHOUT_ROOT

static int reduce(const void* source, void* result, int count, ompi_datatype_t* type, ompi_op_t* op, int root,
                  ompi_communicator_t* comm, mca_coll_base_module_t* module) {
  return run_reduction(
      (struct reduction){SENNIT_REDUCE, source, result, count, type, op, root, comm, module});
}

void offer_reductions(mca_coll_base_module_t* module) {
  module->coll_allreduce = all_reduce;
  module->coll_reduce = reduce;
  module->coll_reduce_scatter_block = reduce_scatter;
  module->coll_scan = scan;
  module->coll_exscan = exclusive_scan;
}

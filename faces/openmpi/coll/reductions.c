// Reductions of numbers with the predefined operations. All ranks name the same type and operation, so they
// all hand any other to the stock component.

#include "coll/coll.h"
#include "coll/flat.h"
#include "numbers.h"

#define STOCK(name, ...)   \
  ((sennit_coll_t*)module) \
      ->stock.coll_##name(__VA_ARGS__, ((sennit_coll_t*)module)->stock.coll_##name##_module)

/// Returns false if Sennit does not have that reduction.
static inline bool describe_reduction(sennit_collective_args* what, sennit_collective_kind kind,
                                      const void* source, void* result, int count,
                                      const ompi_datatype_t* type, const ompi_op_t* op) {
  const size_t size = (size_t)count * type->super.size;
  *what = (sennit_collective_args){.kind = kind,
                                   .source = source == MPI_IN_PLACE ? result : source,
                                   .source_size = size,
                                   .result = result,
                                   .result_size = size};
  // Every type has a sum.
  return number_type_of(type, &what->type) && operation_of(op, &what->op) &&
         (what->op == SENNIT_SUM || sennit_element_size(what->op, what->type) != 0);
}

__attribute__((noinline)) static int run_on_copies(mca_coll_base_module_t* module, ompi_communicator_t* comm,
                                                   sennit_collective_args what) {
  const bool has_result = what.kind == SENNIT_REDUCE
                              ? what.root == (size_t)comm->c_my_rank
                              : what.kind != SENNIT_EXCLUSIVE_SCAN || comm->c_my_rank > 0;
  struct flat from;
  struct flat into = {.copy = NULL};
  int error = MPI_ERR_NO_MEM;
  if (flatten(&from, what.source, what.source_size, MPI_BYTE, true) &&
      flatten(&into, what.result, what.result_size, MPI_BYTE, false)) {
    what.source = from.piece.data;
    what.result = into.piece.data;
    error = run_collective(module, comm, &what);
  }
  return unflatten(&into, unflatten(&from, error, false), has_result);
}

static inline int run_reduction(mca_coll_base_module_t* module, ompi_communicator_t* comm,
                                const sennit_collective_args* what) {
  return is_on_gpu(what->source, what->source_size) || is_on_gpu(what->result, what->result_size)
             ? run_on_copies(module, comm, *what)
             : run_collective(module, comm, what);
}

/// Those that have the same parameters.
#define ELEMENTWISE(function, kind, name)                                                                \
  static int function(const void* source, void* result, int count, ompi_datatype_t* type, ompi_op_t* op, \
                      ompi_communicator_t* comm, mca_coll_base_module_t* module) {                       \
    sennit_collective_args what;                                                                         \
    return describe_reduction(&what, kind, source, result, count, type, op)                              \
               ? run_reduction(module, comm, &what)                                                      \
               : STOCK(name, source, result, count, type, op, comm);                                     \
  }
ELEMENTWISE(all_reduce, SENNIT_ALL_REDUCE, allreduce)
ELEMENTWISE(scan, SENNIT_SCAN, scan)
ELEMENTWISE(exclusive_scan, SENNIT_EXCLUSIVE_SCAN, exscan)
#undef ELEMENTWISE

static int reduce(const void* source, void* result, int count, ompi_datatype_t* type, ompi_op_t* op, int root,
                  ompi_communicator_t* comm, mca_coll_base_module_t* module) {
  sennit_collective_args what;
  if (!describe_reduction(&what, SENNIT_REDUCE, source, result, count, type, op))
    return STOCK(reduce, source, result, count, type, op, root, comm);
  what.root = (size_t)root;
  return run_reduction(module, comm, &what);
}

static int reduce_scatter(const void* source, void* result, int count, ompi_datatype_t* type, ompi_op_t* op,
                          ompi_communicator_t* comm, mca_coll_base_module_t* module) {
  sennit_collective_args what;
  if (!describe_reduction(&what, SENNIT_REDUCE_SCATTER, source, result, count, type, op))
    return STOCK(reduce_scatter_block, source, result, count, type, op, comm);
  what.source_size *= (size_t)ompi_comm_size(comm);
  return run_reduction(module, comm, &what);
}

void offer_reductions(mca_coll_base_module_t* module) {
  module->coll_allreduce = all_reduce;
  module->coll_reduce = reduce;
  module->coll_reduce_scatter_block = reduce_scatter;
  module->coll_scan = scan;
  module->coll_exscan = exclusive_scan;
}

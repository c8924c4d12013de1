// Puts, gets and accumulations. The target's side is cut into contiguous runs, and the origin's is packed if
// it is not contiguous.

#include "numbers.h"
#include "osc/window.h"

struct buffer {
  void* address;
  int count;
  ompi_datatype_t* type;  ///< Null if the operation has no such buffer.
};

/// One of MPI's operations.
struct operation {
  struct buffer origin;
  struct buffer result;
  int rank;
  ptrdiff_t displacement;
  int count;
  ompi_datatype_t* type;
  ompi_op_t* op;  ///< Null for a put or a get.
};

/// What is kept for an operation that has a request or a packed copy, until all its accesses have ended.
struct pending {
  struct waiter waiter;
  shared_int32 accesses;
  int error;
  struct tally* tally;
  struct request* request;
  struct buffer result;  ///< To be unpacked from the start of `copies`, unless it has no type.
  char copies[];
};

static void end_part(struct pending* it, int error) {
  if (error != MPI_SUCCESS) it->error = error;
  if (OPAL_THREAD_ADD_FETCH32(&it->accesses, -1) > 0) return;
  if (it->result.type != NULL) {
    if (it->error == MPI_SUCCESS &&
        !unpack_all(it->copies, it->result.address, (size_t)it->result.count, it->result.type))
      it->error = MPI_ERR_NO_MEM;
    OMPI_DATATYPE_RELEASE(it->result.type);
  }
  __atomic_fetch_add(it->error == MPI_SUCCESS ? &it->tally->ended.succeeded : &it->tally->ended.failed, 1,
                     __ATOMIC_RELEASE);
  if (it->request != NULL) end_request(it->request, it->error);
  free(it);
}

static void end_access(struct waiter* waiter, const sennit_completion* done) {
  end_part(OWNER_OF(waiter, struct pending, waiter), done->status == SENNIT_OK ? MPI_SUCCESS : failed(done));
}

/// Posts the accesses for one contiguous run of the target's, and moves `next` past them.
static int post_run(struct window* window, struct access* next, uint64_t offset, size_t size,
                    struct pending* pending) {
  sennit_operands operands = next->operands != NULL ? *next->operands : (sennit_operands){.size = 0};
  for (const uint64_t end = offset + size; offset < end; offset += next->size) {
    next->at.offset = offset;
    next->size = next->operands != NULL ? least(end - offset, SENNIT_MAX_ATOMIC_SIZE) : size;
    operands.size = next->size;
    operands.operand = next->source;
    struct access what = *next;
    if (next->operands != NULL) what.operands = &operands;
    if (pending != NULL) OPAL_THREAD_ADD_FETCH32(&pending->accesses, 1);
    const int error = post_access(window, &what, pending != NULL ? &pending->waiter : NULL);
    if (error != MPI_SUCCESS && pending != NULL) OPAL_THREAD_ADD_FETCH32(&pending->accesses, -1);
    if (error != MPI_SUCCESS) return error;
    if (next->source != NULL) next->source = (const char*)next->source + next->size;
    if (next->result != NULL) next->result = (char*)next->result + next->size;
  }
  return MPI_SUCCESS;
}

/// Posts the first `size` bytes' worth of accesses.
static int post_runs(struct window* window, const struct operation* what, struct access* next, size_t size,
                     struct pending* pending) {
  const uint64_t start = (uint64_t)what->displacement * window->exposures[what->rank].unit;
  sennit_piece piece;
  if (OPAL_LIKELY(is_contiguous(NULL, (size_t)what->count, what->type, &piece)))
    return post_run(window, next, start + (uint64_t)what->type->super.true_lb, size, pending);
  opal_convertor_t convertor;
  OBJ_CONSTRUCT(&convertor, opal_convertor_t);
  opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, &what->type->super, (size_t)what->count,
                                           NULL, 0, &convertor);
  int error = MPI_SUCCESS;
  while (size > 0 && error == MPI_SUCCESS) {
    struct iovec runs[64];
    uint32_t count = sizeof runs / sizeof *runs;
    size_t bytes = 0;
    opal_convertor_raw(&convertor, runs, &count, &bytes);
    for (uint32_t i = 0; i < count && error == MPI_SUCCESS; ++i) {
      const size_t length = least(runs[i].iov_len, size);
      error = post_run(window, next, start + (uintptr_t)runs[i].iov_base, length, pending);
      size -= length;
    }
  }
  OBJ_DESTRUCT(&convertor);
  return error;
}

static bool is_within_window(const struct window* window, const struct operation* what) {
  const struct exposure* exposure = &window->exposures[what->rank];
  ptrdiff_t gap = 0;
  const uint64_t span = (uint64_t)opal_datatype_span(&what->type->super, (size_t)what->count, &gap);
  const uint64_t first = (uint64_t)what->displacement * exposure->unit + (uint64_t)gap;
  // With a negative extent the items go downwards, which is left to the target to check.
  return what->type->super.ub < what->type->super.lb ||
         (first <= exposure->size && span <= exposure->size - first);
}

/// For an accumulation, `operands` has the operation and the type. It takes over `request`, which may be
/// null.
static int post_operation(struct window* window, const struct operation* what,
                          const sennit_operands* operands, struct request* request) {
  sennit_piece origin = {NULL, 0};
  sennit_piece result = {NULL, 0};
  const bool packs =
      what->origin.type != NULL &&
      !is_contiguous(what->origin.address, (size_t)what->origin.count, what->origin.type, &origin);
  const bool unpacks =
      what->result.type != NULL &&
      !is_contiguous(what->result.address, (size_t)what->result.count, what->result.type, &result);
  // What is sent may be shorter than the place for it.
  size_t size = (size_t)what->count * what->type->super.size;
  if (what->origin.type != NULL) size = least(size, origin.size);
  int error = what->result.type != NULL && result.size < size ? MPI_ERR_TRUNCATE
              : size > 0 && !is_within_window(window, what)   ? MPI_ERR_RMA_RANGE
                                                              : MPI_SUCCESS;
  struct access next = {what->rank, {window->exposures[what->rank].key, 0}, origin.data, result.data, 0,
                        operands};
  if (OPAL_LIKELY(!packs && !unpacks && request == NULL))
    return error != MPI_SUCCESS ? error : post_runs(window, what, &next, size, NULL);

  const size_t result_copy = unpacks ? result.size : 0;
  struct pending* pending =
      error == MPI_SUCCESS ? malloc(sizeof *pending + result_copy + (packs ? origin.size : 0)) : NULL;
  if (pending == NULL) {
    error = error != MPI_SUCCESS ? error : MPI_ERR_NO_MEM;
    if (request != NULL) end_request(request, error);
    return error;
  }
  *pending = (struct pending){.waiter = {end_access},
                              .accesses = 1,
                              .tally = &window->targets[what->rank].borrowing,
                              .request = request};
  OPAL_THREAD_ADD_FETCH64(&pending->tally->posted, 1);
  if (unpacks) {
    pending->result = what->result;
    OMPI_DATATYPE_RETAIN(pending->result.type);
    next.result = pending->copies;
    // What the operation does not reach must stay as it is.
    if (size < result.size &&
        !pack_all(pending->copies, what->result.address, (size_t)what->result.count, what->result.type))
      error = MPI_ERR_NO_MEM;
  }
  if (packs) {
    next.source = pending->copies + result_copy;
    if (!pack_all(pending->copies + result_copy, what->origin.address, (size_t)what->origin.count,
                  what->origin.type))
      error = MPI_ERR_NO_MEM;
  }
  if (error == MPI_SUCCESS) error = post_runs(window, what, &next, size, pending);
  end_part(pending, error);
  return error;
}

/// Does a put or a get of `elements`, to or from the operation's place at the target, and waits for it.
static int move_elements(struct window* window, const struct operation* what, struct buffer elements,
                         bool gets) {
  struct operation move = {
      .rank = what->rank, .displacement = what->displacement, .count = what->count, .type = what->type};
  *(gets ? &move.result : &move.origin) = elements;
  const int posted = post_operation(window, &move, NULL, NULL);
  const int awaited = await_target(window, what->rank, true);
  return posted != MPI_SUCCESS ? posted : awaited;
}

/// For the types that have no atomics, such as MPI_MAXLOC's pairs.
static int accumulate_under_lock(struct window* window, const struct operation* what,
                                 ompi_datatype_t* element) {
  const size_t count = (size_t)what->count * what->type->super.size / element->super.size;
  const size_t size = count * (size_t)(element->super.ub - element->super.lb);
  if (count > INT_MAX) return MPI_ERR_COUNT;
  char* const values = calloc(2, size);
  if (values == NULL) return MPI_ERR_NO_MEM;
  const struct buffer elements = {values, (int)count, element};
  int error = take_lock(window, what->rank, offsetof(struct control, accumulate), true);
  if (error != MPI_SUCCESS) {
    free(values);
    return error;
  }
  error = move_elements(window, what, elements, true);
  if (error == MPI_SUCCESS && what->result.type != NULL)
    error = copy_items(values, count, element, what->result.address, (size_t)what->result.count,
                       what->result.type);
  if (error == MPI_SUCCESS && what->op != MPI_NO_OP) {
    char* const operands = what->op == MPI_REPLACE ? values : values + size;
    const size_t given =
        least(count, (size_t)what->origin.count * what->origin.type->super.size / element->super.size);
    error = copy_items(what->origin.address, (size_t)what->origin.count, what->origin.type, operands, count,
                       element);
    if (what->op != MPI_REPLACE) ompi_op_reduce(what->op, operands, values, given, element);
    if (error == MPI_SUCCESS) error = move_elements(window, what, elements, false);
  }
  const int released = release_lock(window, what->rank, offsetof(struct control, accumulate), true);
  free(values);
  return error != MPI_SUCCESS ? error : released;
}

static int accumulate(struct window* window, struct operation what, struct request* request) {
  if (what.op == MPI_NO_OP) what.origin.type = NULL;
  ompi_datatype_t* element = ompi_datatype_is_predefined(what.type)
                                 ? what.type
                                 : ompi_datatype_get_single_predefined_type_from_args(what.type);
  sennit_operands operands = {.size = 0};
  int error = MPI_SUCCESS;
  if (what.count == 0 || what.type->super.size == 0) {
    // There is nothing to do.
  } else if (element == NULL) {
    error = MPI_ERR_TYPE;
  } else if (!number_type_of(element, &operands.type)) {
    error = accumulate_under_lock(window, &what, element);
  } else if (operation_of(what.op, &operands.op)) {
    return post_operation(window, &what, &operands, request);
  } else {
    error = MPI_ERR_OP;
  }
  if (request != NULL) end_request(request, error);
  return error;
}

static bool is_in_epoch(const struct window* window, int rank) {
  return window->lock_all != unlocked || window->fenced || window->targets[rank].lock != unlocked ||
         window->started != NULL;
}

/// Open MPI's own components end an access to the caller's own window within the call, and programs that free
/// its buffers at once rely on that.
static int end_if_own(struct window* window, int rank, int posted) {
  return posted == MPI_SUCCESS && rank == window->comm->c_my_rank ? await_target(window, rank, false)
                                                                  : posted;
}

/// `made` is null unless the operation has a request.
static int start_operation(ompi_win_t* win, const struct operation* what, ompi_request_t** made) {
  struct window* window = window_of(win);
  if (OPAL_UNLIKELY(!is_in_epoch(window, what->rank))) return MPI_ERR_RMA_SYNC;
  struct request* request = made != NULL ? new_request(window->comm, NULL) : NULL;
  if (made != NULL && request == NULL) return MPI_ERR_NO_MEM;
  if (request != NULL) {
    request->super.req_status = ompi_status_empty;
    hold_comm(request);
  }
  const int error =
      what->op != NULL ? accumulate(window, *what, request) : post_operation(window, what, NULL, request);
  if (request != NULL && error != MPI_SUCCESS) let_go(request);
  if (request != NULL && error == MPI_SUCCESS) *made = &request->super;
  return request == NULL ? end_if_own(window, what->rank, error) : error;
}

static int osc_rget_accumulate(const void* origin, int origin_count, ompi_datatype_t* origin_type,
                               void* result, int result_count, ompi_datatype_t* result_type, int rank,
                               ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_op_t* op,
                               ompi_win_t* win, ompi_request_t** request) {
  const struct operation what = {{(void*)origin, origin_count, origin_type},
                                 {result, result_count, result_type},
                                 rank,
                                 displacement,
                                 count,
                                 type,
                                 op};
  return start_operation(win, &what, request);
}

static int osc_get_accumulate(const void* origin, int origin_count, ompi_datatype_t* origin_type,
                              void* result, int result_count, ompi_datatype_t* result_type, int rank,
                              ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_op_t* op,
                              ompi_win_t* win) {
  return osc_rget_accumulate(origin, origin_count, origin_type, result, result_count, result_type, rank,
                             displacement, count, type, op, win, NULL);
}

static int osc_raccumulate(const void* origin, int origin_count, ompi_datatype_t* origin_type, int rank,
                           ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_op_t* op,
                           ompi_win_t* win, ompi_request_t** request) {
  return osc_rget_accumulate(origin, origin_count, origin_type, NULL, 0, NULL, rank, displacement, count,
                             type, op, win, request);
}

static int osc_accumulate(const void* origin, int origin_count, ompi_datatype_t* origin_type, int rank,
                          ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_op_t* op,
                          ompi_win_t* win) {
  return osc_raccumulate(origin, origin_count, origin_type, rank, displacement, count, type, op, win, NULL);
}

static int osc_rput(const void* origin, int origin_count, ompi_datatype_t* origin_type, int rank,
                    ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_win_t* win,
                    ompi_request_t** request) {
  return osc_raccumulate(origin, origin_count, origin_type, rank, displacement, count, type, NULL, win,
                         request);
}

static int osc_put(const void* origin, int origin_count, ompi_datatype_t* origin_type, int rank,
                   ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_win_t* win) {
  return osc_rput(origin, origin_count, origin_type, rank, displacement, count, type, win, NULL);
}

static int osc_rget(void* result, int result_count, ompi_datatype_t* result_type, int rank,
                    ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_win_t* win,
                    ompi_request_t** request) {
  return osc_rget_accumulate(NULL, 0, NULL, result, result_count, result_type, rank, displacement, count,
                             type, NULL, win, request);
}

static int osc_get(void* result, int result_count, ompi_datatype_t* result_type, int rank,
                   ptrdiff_t displacement, int count, ompi_datatype_t* type, ompi_win_t* win) {
  return osc_rget(result, result_count, result_type, rank, displacement, count, type, win, NULL);
}

static int osc_fetch_and_op(const void* origin, void* result, ompi_datatype_t* type, int rank,
                            ptrdiff_t displacement, ompi_op_t* op, ompi_win_t* win) {
  return osc_get_accumulate(origin, 1, type, result, 1, type, rank, displacement, 1, type, op, win);
}

static int osc_compare_and_swap(const void* origin, const void* compare, void* result, ompi_datatype_t* type,
                                int rank, ptrdiff_t displacement, ompi_win_t* win) {
  sennit_operands operands = {.op = SENNIT_SWAP_IF_EQUAL, .compare = compare};
  if (!number_type_of(type, &operands.type)) return MPI_ERR_TYPE;
  const struct operation what = {
      {(void*)origin, 1, type}, {result, 1, type}, rank, displacement, 1, type, NULL};
  return is_in_epoch(window_of(win), rank)
             ? end_if_own(window_of(win), rank, post_operation(window_of(win), &what, &operands, NULL))
             : MPI_ERR_RMA_SYNC;
}

void offer_operations(ompi_osc_base_module_t* module) {
  module->osc_put = osc_put;
  module->osc_get = osc_get;
  module->osc_accumulate = osc_accumulate;
  module->osc_get_accumulate = osc_get_accumulate;
  module->osc_fetch_and_op = osc_fetch_and_op;
  module->osc_compare_and_swap = osc_compare_and_swap;
  module->osc_rput = osc_rput;
  module->osc_rget = osc_rget;
  module->osc_raccumulate = osc_raccumulate;
  module->osc_rget_accumulate = osc_rget_accumulate;
}

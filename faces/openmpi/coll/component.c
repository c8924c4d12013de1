// The coll component, as Open MPI sees it. It has the blocking collectives of an intracommunicator in which
// all ranks' blocks are equal, apart from gather and scatter. Open MPI's own do the rest, with the pml's
// messages.

#include "coll/coll.h"
#include "gpu.h"

static void construct_coll(sennit_coll_t* it) {
  it->has_group = false;
  memset(&it->stock, 0, sizeof it->stock);
}

static void destruct_coll(sennit_coll_t* it) {
  if (it->has_group && endpoint != NULL) sennit_destroy_group(endpoint, it->group);
#define RELEASE(name) \
  if (it->stock.coll_##name##_module != NULL) OBJ_RELEASE(it->stock.coll_##name##_module);
  FOR_EACH_REDUCTION(RELEASE)
#undef RELEASE
}

static OBJ_CLASS_INSTANCE(sennit_coll_t, mca_coll_base_module_t, construct_coll, destruct_coll);

__attribute__((noinline)) static int make_group(sennit_coll_t* it, ompi_communicator_t* comm) {
  const int size = ompi_comm_size(comm);
  sennit_peer* members = malloc((size_t)size * sizeof *members);
  if (members == NULL) return MPI_ERR_NO_MEM;
  for (int rank = 0; rank < size; ++rank) members[rank] = peer_of(comm, rank);
  const sennit_status made =
      sennit_create_group(endpoint, members, (size_t)size, context_of(comm), &it->group);
  free(members);
  it->has_group = made == SENNIT_OK;
  return it->has_group ? MPI_SUCCESS : refused(made, "do a collective");
}

/// With threads, one polls and the others sleep, which needs a request.
__attribute__((noinline)) static int run_with_request(sennit_coll_t* it, ompi_communicator_t* comm,
                                                      const sennit_collective_args* what) {
  struct request* request = new_request(comm, end_plainly);
  if (request == NULL) return MPI_ERR_NO_MEM;
  const sennit_status posted =
      sennit_collective(endpoint, it->group, what, &(sennit_options){.context = &request->waiter});
  if (posted != SENNIT_OK) end_request(request, refused(posted, "do a collective"));
  return finish_request(request, MPI_STATUS_IGNORE);
}

struct outcome {
  struct waiter on_failure;
  int error;
};

static void keep_error(struct waiter* waiter, const sennit_completion* done) {
  OWNER_OF(waiter, struct outcome, on_failure)->error = failed(done);
}

int run_collective(mca_coll_base_module_t* module, ompi_communicator_t* comm,
                   const sennit_collective_args* what) {
  sennit_coll_t* it = (sennit_coll_t*)module;
  struct outcome outcome = {{keep_error}, OPAL_LIKELY(it->has_group) ? MPI_SUCCESS : make_group(it, comm)};
  if (OPAL_UNLIKELY(outcome.error != MPI_SUCCESS)) return outcome.error;
  if (opal_using_threads()) return run_with_request(it, comm, what);
  sennit_counter ended = {0, 0};
  const sennit_options options = {.context = &outcome.on_failure, .flags = SENNIT_QUIET, .counter = &ended};
  const sennit_status posted = sennit_collective(endpoint, it->group, what, &options);
  if (OPAL_UNLIKELY(posted != SENNIT_OK)) return refused(posted, "do a collective");
  while (ended.succeeded == 0 && outcome.error == MPI_SUCCESS) take_turn();
  return outcome.error;
}

static int enable_coll(mca_coll_base_module_t* module, ompi_communicator_t* comm) {
  sennit_coll_t* it = (sennit_coll_t*)module;
#define KEEP(name)                                                     \
  if (comm->c_coll->coll_##name##_module == NULL) return OMPI_ERROR;   \
  it->stock.coll_##name = comm->c_coll->coll_##name;                   \
  it->stock.coll_##name##_module = comm->c_coll->coll_##name##_module; \
  OBJ_RETAIN(it->stock.coll_##name##_module);
  FOR_EACH_REDUCTION(KEEP)
#undef KEEP
  return OMPI_SUCCESS;
}

static mca_coll_base_module_t* query_coll(ompi_communicator_t* comm, int* priority) {
  if (endpoint == NULL || OMPI_COMM_IS_INTER(comm)) return NULL;
  // Open MPI's component for one rank only copies, and may do that with the CPU.
  if (ompi_comm_size(comm) == 1 && !takes_gpu_buffers) return NULL;
  sennit_coll_t* it = OBJ_NEW(sennit_coll_t);
  if (it == NULL) return NULL;
  it->super.coll_module_enable = enable_coll;
  offer_data_movement(&it->super);
  offer_reductions(&it->super);
  // Below those for a vendor's hardware, and above Open MPI's general ones. Of those, `cuda` has 78, and gets
  // a reduce-scatter in place wrong.
  *priority = 79;
  return &it->super;
}

/// It is off by default in 4.1, where it cannot be this component's stock one: it falls back on the topmost.
static bool han_was_asked_for(void) {
  const int* priority = NULL;
  const int index = mca_base_var_find("ompi", "coll", "han", "priority");
  return OMPI_MAJOR_VERSION == 4 && index >= 0 &&
         mca_base_var_get_value(index, &priority, NULL, NULL) == OPAL_SUCCESS && *priority > 0;
}

static int init_coll(bool progress_threads, bool threads) {
  (void)progress_threads, (void)threads;
  return endpoint != NULL && !han_was_asked_for() ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

EXPORTED mca_coll_base_component_t mca_coll_sennit_component = {
    .collm_version = {COLL_VERSION, COMPONENT_NAME},
    .collm_init_query = init_coll,
    .collm_comm_query = query_coll};

// The osc component, as Open MPI sees it, and a window's life. Open MPI's `sm` keeps the windows that it
// allocates within one host, unless that has a CUDA driver.

#include "gpu.h"
#include "osc/window.h"

// Each takes a descriptor. Later windows come from the heap, so neighbours reach them by messages.
enum { most_allocations = 128 };
static shared_int32 allocations;

static void note_failure(struct waiter* waiter, const sennit_completion* done) {
  OWNER_OF(waiter, struct window, on_failure)->error = failed(done);
}

/// Gives the window this rank's memory and control, and says where they are.
static int expose_own(struct window* it, void** base, size_t size, int flavor, struct exposure* own) {
  const size_t control_at = (size + 63) / 64 * 64;
  if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
    it->allocated =
        allocations < most_allocations &&
        sennit_allocate(endpoint, control_at + sizeof(struct control), NULL, base, &own->key) == SENNIT_OK;
    if (it->allocated) {
      OPAL_THREAD_ADD_FETCH32(&allocations, 1);
      own->control = (sennit_remote){own->key, control_at};
      return MPI_SUCCESS;
    }
    if (posix_memalign(&it->memory, 4096, size + 1) != 0) return MPI_ERR_NO_MEM;
    *base = it->memory;
  }
  const sennit_region_options options = {.unattended = true};
  // A dynamic window's displacements are addresses, and attaching is only the program's promise.
  sennit_status status = sennit_expose(endpoint, flavor == MPI_WIN_FLAVOR_DYNAMIC ? NULL : *base, own->size,
                                       &options, &own->key);
  if (status == SENNIT_OK)
    status = sennit_expose(endpoint, &it->control, sizeof it->control, &options, &own->control.key);
  return status == SENNIT_OK ? MPI_SUCCESS : refused(status, "make a window");
}

static void destroy_window(struct window* it, const struct exposure* own) {
  if (endpoint != NULL) {
    sennit_revoke(endpoint, own->key);
    if (!it->allocated) sennit_revoke(endpoint, own->control.key);
  }
  if (it->allocated) OPAL_THREAD_ADD_FETCH32(&allocations, -1);
  if (it->comm != NULL) ompi_comm_free(&it->comm);
  free(it->memory);
  free(it->exposures);
  free(it->targets);
  free(it->started);
  free(it->completions);
  free(it);
}

static int osc_free(ompi_win_t* win) {
  struct window* it = window_of(win);
  int error = MPI_SUCCESS;
  if (endpoint != NULL) {
    error = it->super.osc_fence(0, win);
    // Failures that have yet to be collected name the window.
    while (make_progress() > 0) {
    }
  }
  destroy_window(it, &it->exposures[it->comm->c_my_rank]);
  return error;
}

static int osc_attach(ompi_win_t* win, void* base, size_t size) {
  if (win->w_flavor != MPI_WIN_FLAVOR_DYNAMIC) return MPI_ERR_RMA_FLAVOR;
  if (!is_on_gpu(base, size)) return MPI_SUCCESS;
  sennit_log(SENNIT_LOG_ERROR,
             "GPU memory cannot be attached to a dynamic window; give it to MPI_Win_create");
  return MPI_ERR_RMA_ATTACH;
}

static int osc_detach(ompi_win_t* win, const void* base) { return osc_attach(win, (void*)base, 0); }

static int select_osc(ompi_win_t* win, void** base, size_t size, int unit, ompi_communicator_t* comm,
                      opal_info_t* info, int flavor, int* model) {
  (void)info;
  struct window* it = calloc(1, sizeof *it);
  if (it == NULL) return MPI_ERR_NO_MEM;
  it->super = (ompi_osc_base_module_t){
      .osc_win_attach = osc_attach, .osc_win_detach = osc_detach, .osc_free = osc_free};
  offer_operations(&it->super);
  offer_active_synchronization(&it->super);
  offer_passive_synchronization(&it->super);
  it->on_failure.on_end = note_failure;
  pthread_mutex_init(&it->counting, NULL);
  it->exposures = calloc((size_t)ompi_comm_size(comm), sizeof *it->exposures);
  it->targets = calloc((size_t)ompi_comm_size(comm), sizeof *it->targets);

  struct exposure own = {.size = flavor == MPI_WIN_FLAVOR_DYNAMIC ? PTRDIFF_MAX : size,
                         .unit = (uint64_t)unit};
  int error = it->exposures != NULL && it->targets != NULL ? ompi_comm_dup(comm, &it->comm) : MPI_ERR_NO_MEM;
  // A rank that has failed takes part all the same, so that the others fail too.
  const int exposed = error == MPI_SUCCESS ? expose_own(it, base, size, flavor, &own) : error;
  if (exposed != MPI_SUCCESS) own.unit = 0;
  if (error == MPI_SUCCESS)
    error = it->comm->c_coll->coll_allgather(&own, sizeof own, MPI_BYTE, it->exposures, sizeof own, MPI_BYTE,
                                             it->comm, it->comm->c_coll->coll_allgather_module);
  for (int rank = 0; rank < ompi_comm_size(comm) && error == MPI_SUCCESS; ++rank) {
    if (it->exposures[rank].unit == 0) error = exposed != MPI_SUCCESS ? exposed : MPI_ERR_NO_MEM;
  }
  if (error != MPI_SUCCESS) {
    destroy_window(it, &own);
    return error;
  }
  win->w_osc_module = &it->super;
  *model = MPI_WIN_UNIFIED;
  return MPI_SUCCESS;
}

static int query_osc(ompi_win_t* win, void** base, size_t size, int unit, ompi_communicator_t* comm,
                     opal_info_t* info, int flavor) {
  (void)win, (void)base, (void)size, (void)unit, (void)comm, (void)info;
  if (endpoint == NULL || flavor == MPI_WIN_FLAVOR_SHARED) return -1;
  // `sm` has 100. It would touch an origin's GPU buffer with the CPU.
  return takes_gpu_buffers ? 110 : 90;
}

static int init_osc(bool progress_threads, bool threads) {
  (void)progress_threads, (void)threads;
  return OMPI_SUCCESS;
}

static int finalize_osc(void) { return OMPI_SUCCESS; }

EXPORTED ompi_osc_base_component_t mca_osc_sennit_component = {
    .osc_version = {OMPI_OSC_BASE_VERSION_3_0_0, COMPONENT_NAME},
    .osc_init = init_osc,
    .osc_query = query_osc,
    .osc_select = select_osc,
    .osc_finalize = finalize_osc};

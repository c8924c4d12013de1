// Active-target synchronization: fences, and post, start, complete and wait. The last four are empty messages
// on the window's own communicator.

#include "osc/window.h"
#include "pml/pml.h"

enum { posted_tag, completed_tag };

static int osc_fence(int assertions, ompi_win_t* win) {
  struct window* window = window_of(win);
  const int awaited = await_all_targets(window, true);
  const int met = window->comm->c_coll->coll_barrier(window->comm, window->comm->c_coll->coll_barrier_module);
  window->fenced = (assertions & MPI_MODE_NOSUCCEED) == 0;
  return awaited != MPI_SUCCESS ? awaited : met;
}

/// Gives the group's ranks in the window, for the caller to free, or null if there is no memory.
static int* ranks_of(const struct window* window, ompi_group_t* group) {
  const int size = ompi_group_size(group);
  int* ranks = calloc(2 * (size_t)size + 1, sizeof *ranks);
  if (ranks == NULL) return NULL;
  for (int i = 0; i < size; ++i) ranks[size + i] = i;
  ompi_group_translate_ranks(group, size, ranks + size, window->comm->c_local_group, ranks);
  return ranks;
}

static int tell(struct window* window, int rank, int tag) {
  return pml_send(NULL, 0, MPI_BYTE, rank, tag, MCA_PML_BASE_SEND_STANDARD, window->comm);
}

static int osc_post(ompi_group_t* group, int assertions, ompi_win_t* win) {
  struct window* window = window_of(win);
  if (window->completions != NULL) return MPI_ERR_RMA_SYNC;
  const int count = ompi_group_size(group);
  int* ranks = ranks_of(window, group);
  window->completions = ranks != NULL ? calloc((size_t)count + 1, sizeof(ompi_request_t*)) : NULL;
  window->completion_count = 0;
  int error = window->completions != NULL ? MPI_SUCCESS : MPI_ERR_NO_MEM;
  for (int i = 0; i < count && error == MPI_SUCCESS; ++i) {
    error = pml_irecv(NULL, 0, MPI_BYTE, ranks[i], completed_tag, window->comm, &window->completions[i]);
    if (error == MPI_SUCCESS) ++window->completion_count;
    if (error == MPI_SUCCESS && (assertions & MPI_MODE_NOCHECK) == 0)
      error = tell(window, ranks[i], posted_tag);
  }
  free(ranks);
  return error;
}

static int osc_start(ompi_group_t* group, int assertions, ompi_win_t* win) {
  struct window* window = window_of(win);
  if (window->started != NULL) return MPI_ERR_RMA_SYNC;
  window->started = ranks_of(window, group);
  window->started_count = ompi_group_size(group);
  int error = window->started != NULL ? MPI_SUCCESS : MPI_ERR_NO_MEM;
  for (int i = 0; i < window->started_count && error == MPI_SUCCESS && (assertions & MPI_MODE_NOCHECK) == 0;
       ++i)
    error = pml_recv(NULL, 0, MPI_BYTE, window->started[i], posted_tag, window->comm, MPI_STATUS_IGNORE);
  return error;
}

static int osc_complete(ompi_win_t* win) {
  struct window* window = window_of(win);
  if (window->started == NULL) return MPI_ERR_RMA_SYNC;
  int error = MPI_SUCCESS;
  for (int i = 0; i < window->started_count && error == MPI_SUCCESS; ++i) {
    error = await_target(window, window->started[i], true);
    if (error == MPI_SUCCESS) error = tell(window, window->started[i], completed_tag);
  }
  free(window->started);
  window->started = NULL;
  return error;
}

static int osc_wait(ompi_win_t* win) {
  struct window* window = window_of(win);
  if (window->completions == NULL) return MPI_ERR_RMA_SYNC;
  int error = MPI_SUCCESS;
  for (int i = 0; i < window->completion_count; ++i) {
    const int ended = finish_request((struct request*)window->completions[i], MPI_STATUS_IGNORE);
    if (ended != MPI_SUCCESS) error = ended;
  }
  free(window->completions);
  window->completions = NULL;
  return error;
}

static int osc_test(ompi_win_t* win, int* over) {
  struct window* window = window_of(win);
  if (window->completions == NULL) return MPI_ERR_RMA_SYNC;
  opal_progress();
  *over = true;
  for (int i = 0; i < window->completion_count; ++i)
    *over = *over && REQUEST_COMPLETE(window->completions[i]);
  return *over ? osc_wait(win) : MPI_SUCCESS;
}

void offer_active_synchronization(ompi_osc_base_module_t* module) {
  module->osc_fence = osc_fence;
  module->osc_post = osc_post;
  module->osc_start = osc_start;
  module->osc_complete = osc_complete;
  module->osc_wait = osc_wait;
  module->osc_test = osc_test;
}

// Posting a window's accesses, and waiting for them.

#include "osc/window.h"

static sennit_status try_access(sennit_peer peer, const struct access* what, const sennit_options* options) {
  if (what->operands == NULL) {
    return what->result != NULL ? sennit_get(endpoint, peer, what->at, what->result, what->size, options)
                                : sennit_put(endpoint, peer, what->at, what->source, what->size, options);
  }
  return what->result != NULL
             ? sennit_fetch_atomic(endpoint, peer, what->at, what->operands, what->result, options)
             : sennit_atomic(endpoint, peer, what->at, what->operands, options);
}

int post_access(struct window* window, const struct access* what, struct waiter* waiter) {
  struct target* target = &window->targets[what->rank];
  const bool copied = what->result == NULL && what->size <= SENNIT_MAX_INJECT_SIZE;
  struct tally* tally = copied ? &target->copied : &target->borrowing;
  // MPI orders only accumulations.
  const sennit_options options = {.context = waiter != NULL ? waiter : &window->on_failure,
                                  .flags = (waiter != NULL ? 0 : SENNIT_QUIET) | (copied ? SENNIT_COPY : 0) |
                                           (what->operands != NULL ? 0 : SENNIT_UNORDERED),
                                  .counter = &tally->ended};
  const sennit_peer peer = peer_of(window->comm, what->rank);
  OPAL_THREAD_ADD_FETCH64(&tally->posted, 1);
  for (;; take_turn()) {
    const sennit_status posted = try_access(peer, what, &options);
    if (OPAL_LIKELY(posted == SENNIT_OK)) return MPI_SUCCESS;
    if (posted == SENNIT_BUSY) continue;
    OPAL_THREAD_ADD_FETCH64(&tally->posted, -1);
    return refused(posted, "access a window");
  }
}

static bool is_settled(struct tally* tally) {
  // In this order, since another thread may be posting.
  const uint64_t ended = sennit_counted(&tally->ended);
  return ended == (uint64_t)tally->posted;
}

int await_target(struct window* window, int rank, bool all) {
  struct target* target = &window->targets[rank];
  while (!is_settled(&target->borrowing) || (all && !is_settled(&target->copied))) take_turn();
  if (OPAL_LIKELY(target->borrowing.ended.failed + target->copied.ended.failed == 0)) return MPI_SUCCESS;
  // The failure's completion has the cause.
  while (make_progress() > 0) {
  }
  return window->error != MPI_SUCCESS ? window->error : MPI_ERR_OTHER;
}

int await_all_targets(struct window* window, bool all) {
  int error = MPI_SUCCESS;
  for (int rank = 0; rank < ompi_comm_size(window->comm); ++rank) {
    const int awaited = await_target(window, rank, all);
    if (awaited != MPI_SUCCESS) error = awaited;
  }
  return error;
}

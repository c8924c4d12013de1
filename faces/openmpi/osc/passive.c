// Passive-target synchronization: locks and flushes.

#include <sched.h>

#include "osc/window.h"

/// Adds to words of a rank's control. With `old`, it waits for their earlier values.
static int add_to_control(struct window* window, int rank, size_t offset, sennit_type type,
                          const void* addends, size_t size, void* old) {
  const sennit_remote control = window->exposures[rank].control;
  const sennit_operands operands = {SENNIT_SUM, type, size, addends, NULL};
  const struct access what = {rank, {control.key, control.offset + offset}, addends, old, size, &operands};
  const int posted = post_access(window, &what, NULL);
  return posted != MPI_SUCCESS || old == NULL ? posted : await_target(window, rank, false);
}

static int add_to_lock(struct window* window, int rank, size_t offset, struct ticket_lock addends,
                       struct ticket_lock* old) {
  return add_to_control(window, rank, offset, SENNIT_UINT32, &addends, sizeof addends, old);
}

/// Between two looks at a lock. A look at mapped memory makes no progress, which the lock's holder may need.
static void pause_for_lock(void) {
  opal_progress();
  sched_yield();
}

int take_lock(struct window* window, int rank, size_t offset, bool exclusive) {
  struct ticket_lock seen = {0, 0, 0};
  int error = add_to_lock(window, rank, offset, (struct ticket_lock){.next_ticket = 1}, &seen);
  for (const uint32_t ticket = seen.next_ticket;
       error == MPI_SUCCESS && (exclusive ? seen.writer_may : seen.reader_may) != ticket;) {
    pause_for_lock();
    error = add_to_lock(window, rank, offset, (struct ticket_lock){0, 0, 0}, &seen);
  }
  return error != MPI_SUCCESS || exclusive
             ? error
             : add_to_lock(window, rank, offset, (struct ticket_lock){.reader_may = 1}, NULL);
}

int release_lock(struct window* window, int rank, size_t offset, bool exclusive) {
  return add_to_lock(window, rank, offset, (struct ticket_lock){.writer_may = 1, .reader_may = exclusive},
                     NULL);
}

// So that MPI_Win_lock_all need not reach every rank, those that call it and those that want an exclusive
// lock keep each other out at rank 0.
static const uint64_t holder_of_all = 1;
static const uint64_t holder_of_one = 1ULL << 32;

static int count_holder(struct window* window, uint64_t change, uint64_t* old) {
  return add_to_control(window, 0, offsetof(struct control, holders), SENNIT_UINT64, &change, sizeof change,
                        old);
}

/// Of two that meet, the one that wants an exclusive lock steps back, so that they cannot do so for ever.
static int become_holder(struct window* window, uint64_t kind) {
  const uint64_t rivals = kind == holder_of_all ? ~(holder_of_one - 1) : holder_of_one - 1;
  uint64_t seen = 0;
  int error = count_holder(window, kind, &seen);
  while (error == MPI_SUCCESS && (seen & rivals) != 0) {
    if (kind == holder_of_one) error = count_holder(window, -kind, &seen);
    do {
      pause_for_lock();
    } while (error == MPI_SUCCESS && (error = count_holder(window, 0, &seen)) == MPI_SUCCESS &&
             (seen & rivals) != 0);
    if (error == MPI_SUCCESS && kind == holder_of_one) error = count_holder(window, kind, &seen);
  }
  return error;
}

/// A rank is counted once. Those that wait in MPI_Win_lock_all for its first exclusive lock must not keep it
/// from a second.
static int count_exclusive_lock(struct window* window, int change) {
  pthread_mutex_lock(&window->counting);
  const int error = window->exclusive_locks == 0            ? become_holder(window, holder_of_one)
                    : window->exclusive_locks + change == 0 ? count_holder(window, -holder_of_one, NULL)
                                                            : MPI_SUCCESS;
  if (error == MPI_SUCCESS) window->exclusive_locks += change;
  pthread_mutex_unlock(&window->counting);
  return error;
}

static int osc_lock(int type, int rank, int assertions, ompi_win_t* win) {
  struct window* window = window_of(win);
  struct target* target = &window->targets[rank];
  if (target->lock != unlocked || window->lock_all != unlocked) return MPI_ERR_RMA_SYNC;
  const bool exclusive = type == MPI_LOCK_EXCLUSIVE;
  int error = MPI_SUCCESS;
  if ((assertions & MPI_MODE_NOCHECK) != 0) {
    target->lock = locked_unchecked;
    return error;
  }
  if (exclusive) error = count_exclusive_lock(window, 1);
  if (error == MPI_SUCCESS) error = take_lock(window, rank, offsetof(struct control, window), exclusive);
  if (error != MPI_SUCCESS) return error;

  target->lock = exclusive ? locked_exclusive : locked_shared;
  return MPI_SUCCESS;
}

static int osc_unlock(int rank, ompi_win_t* win) {
  struct window* window = window_of(win);
  const enum lock_state held = window->targets[rank].lock;
  if (held == unlocked) return MPI_ERR_RMA_SYNC;
  int error = await_target(window, rank, true);
  window->targets[rank].lock = unlocked;
  opal_atomic_mb();
  if (error == MPI_SUCCESS && held != locked_unchecked)
    error = release_lock(window, rank, offsetof(struct control, window), held == locked_exclusive);
  if (error == MPI_SUCCESS && held == locked_exclusive) error = count_exclusive_lock(window, -1);
  // The program may compute next, and a release that is still in this process would keep the others out.
  take_turn();
  return error;
}

static int osc_lock_all(int assertions, ompi_win_t* win) {
  struct window* window = window_of(win);
  if (window->lock_all != unlocked) return MPI_ERR_RMA_SYNC;
  const bool checked = (assertions & MPI_MODE_NOCHECK) == 0;
  const int error = checked ? become_holder(window, holder_of_all) : MPI_SUCCESS;
  if (error == MPI_SUCCESS) window->lock_all = checked ? locked_shared : locked_unchecked;
  return error;
}

static int osc_unlock_all(ompi_win_t* win) {
  struct window* window = window_of(win);
  const enum lock_state held = window->lock_all;
  if (held == unlocked) return MPI_ERR_RMA_SYNC;
  int error = await_all_targets(window, true);
  window->lock_all = unlocked;
  opal_atomic_mb();
  if (error == MPI_SUCCESS && held == locked_shared) error = count_holder(window, -holder_of_all, NULL);
  take_turn();
  return error;
}

/// A program may call nothing else while it waits for a put to its window.
static int osc_sync(ompi_win_t* win) {
  (void)win;
  opal_progress();
  opal_atomic_mb();
  return MPI_SUCCESS;
}

/// `rank` is MPI_ANY_SOURCE for all.
static int flush(ompi_win_t* win, int rank, bool remotely) {
  struct window* window = window_of(win);
  // A program that polls mapped memory would otherwise make no progress at all.
  take_turn();
  if (rank == MPI_ANY_SOURCE) return await_all_targets(window, remotely);
  if (ompi_comm_peer_invalid(window->comm, rank)) return rank == MPI_PROC_NULL ? MPI_SUCCESS : MPI_ERR_RANK;
  return await_target(window, rank, remotely);
}

static int osc_flush(int rank, ompi_win_t* win) { return flush(win, rank, true); }
static int osc_flush_all(ompi_win_t* win) { return flush(win, MPI_ANY_SOURCE, true); }
static int osc_flush_local(int rank, ompi_win_t* win) { return flush(win, rank, false); }
static int osc_flush_local_all(ompi_win_t* win) { return flush(win, MPI_ANY_SOURCE, false); }

void offer_passive_synchronization(ompi_osc_base_module_t* module) {
  module->osc_lock = osc_lock;
  module->osc_unlock = osc_unlock;
  module->osc_lock_all = osc_lock_all;
  module->osc_unlock_all = osc_unlock_all;
  module->osc_sync = osc_sync;
  module->osc_flush = osc_flush;
  module->osc_flush_all = osc_flush_all;
  module->osc_flush_local = osc_flush_local;
  module->osc_flush_local_all = osc_flush_local_all;
}

#pragma once

// A window is a region at each rank, which the endpoint's thread serves while that rank computes. Accesses
// and locks are Sennit's puts, gets and atomics, so a target has nothing to do for them.

#include "request.h"

// After open_mpi.h.
#include <ompi/mca/osc/osc.h>
#include <ompi/win/win.h>

/// A fair lock for readers and writers. Each takes a ticket, and waits until its counter has got to that.
struct ticket_lock {
  uint32_t next_ticket;
  uint32_t writer_may;  ///< How many have left.
  uint32_t reader_may;  ///< How many have left or are reading.
};

/// What each rank has besides the program's memory.
struct control {
  struct ticket_lock window;
  struct ticket_lock accumulate;  ///< For the types that have no atomics.
  /// Only rank 0's: the ranks that have called MPI_Win_lock_all, and above those the ones with exclusive
  /// locks.
  uint64_t holders;
};

/// What a rank tells the others of its part of the window.
struct exposure {
  uint64_t key;
  uint64_t size;
  uint64_t unit;
  sennit_remote control;
};

/// Operations that have been posted, and those of them that have ended.
struct tally {
  sennit_counter ended;
  shared_int64 posted;
};

enum lock_state { unlocked, locked_unchecked, locked_shared, locked_exclusive };

struct target {
  struct tally copied;  ///< These have no further need of the program's buffers.
  struct tally borrowing;
  enum lock_state lock;
};

struct window {
  ompi_osc_base_module_t super;
  ompi_communicator_t* comm;
  struct exposure* exposures;  ///< By rank, as are the targets.
  struct target* targets;
  struct waiter on_failure;
  shared_int32 error;  ///< Of the latest access that has failed.

  struct control control;  ///< Unless it is in the allocation.
  bool allocated;          ///< By the endpoint.
  void* memory;            ///< From the heap, or null.

  enum lock_state lock_all;
  int exclusive_locks;
  pthread_mutex_t counting;  ///< Of those.
  bool fenced;
  int* started;  ///< The ranks of the access epoch, or null.
  int started_count;
  ompi_request_t** completions;  ///< Those that the exposure epoch waits for, or null.
  int completion_count;
};

static inline struct window* window_of(const ompi_win_t* win) { return (struct window*)win->w_osc_module; }

/// One of Sennit's operations on a rank's memory. It is a put or a get unless `operands` is set.
struct access {
  int rank;
  sennit_remote at;
  const void* source;
  void* result;
  size_t size;
  const sennit_operands* operands;
};

// These all return MPI's error classes.

/// Posts the access, to be counted in its target's tally. `waiter` hears of its end, unless it is null.
int post_access(struct window* window, const struct access* what, struct waiter* waiter);
/// Waits for the accesses to a rank: all, or only those that need the program's buffers.
int await_target(struct window* window, int rank, bool all);
int await_all_targets(struct window* window, bool all);

int take_lock(struct window* window, int rank, size_t offset, bool exclusive);
int release_lock(struct window* window, int rank, size_t offset, bool exclusive);

void offer_operations(ompi_osc_base_module_t* module);
void offer_active_synchronization(ompi_osc_base_module_t* module);
void offer_passive_synchronization(ompi_osc_base_module_t* module);

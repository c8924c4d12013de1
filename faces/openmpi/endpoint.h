#pragma once

// The endpoint that the three components share. The pml opens and closes it.

#include "open_mpi.h"

/// Null while there is none.
extern sennit_endpoint* endpoint;

/// The context of every operation that has one points to this.
struct waiter {
  void (*on_end)(struct waiter* waiter, const sennit_completion* done);
};

#define OWNER_OF(pointer, type, member) ((type*)(void*)((char*)(pointer)-offsetof(type, member)))

/// These return Open MPI's codes.
int open_endpoint(bool threads);
void close_endpoint(void);
int meet(ompi_proc_t* proc);

/// Returns how many operations have ended.
int make_progress(void);
/// One turn of a wait, which now and then lets the rest of Open MPI make progress too.
void take_turn(void);

extern shared_int32 turns_to_stock;

/// After each message's end. Negative tags are Open MPI's own, and its non-blocking collective may then go
/// on.
static inline void note_tag(int tag) {
  if (OPAL_UNLIKELY(tag < 0)) turns_to_stock = 0;
}

/// A peer is kept in its proc, plus one. Returns SENNIT_ANY_PEER, which no send takes, if it has no address.
static inline sennit_peer peer_of(ompi_communicator_t* comm, int rank) {
  ompi_proc_t* proc = ompi_comm_peer_lookup(comm, rank);
  if (OPAL_UNLIKELY(proc->proc_endpoints[PEER_SLOT] == NULL)) meet(proc);
  return (sennit_peer)(uintptr_t)proc->proc_endpoints[PEER_SLOT] - 1;
}

/// These two log the cause, which MPI's error classes cannot carry, and return one of those.
int refused(sennit_status status, const char* what);
int failed(const sennit_completion* done);
/// Ends the job for a message that the program was told had been sent, since no request can report it.
void lose_message(const sennit_completion* done);

#pragma once

#include "endpoint.h"
#include "layout.h"

/// A send or a receive, as the program has described it.
struct transfer {
  void* buffer;
  size_t count;
  ompi_datatype_t* type;
  int rank;
  int tag;
  mca_pml_base_send_mode_t mode;
  ompi_communicator_t* comm;
};

struct request {
  ompi_request_t super;
  struct waiter waiter;
  shared_int32 holders;   ///< The program, until it frees the request, and an operation that has not ended.
  bool holds_comm;        ///< Or else its context could be reused while a receive is posted.
  ompi_datatype_t* type;  ///< Held, unless it is null.
  struct layout* layout;  ///< Of the operation, unless that is contiguous.
  void* copy;             ///< A buffered send's.
  struct transfer persistent;
};

extern opal_free_list_t spare_requests;

int open_requests(void);
void close_requests(void);

/// A request for an operation that starts now. It is null if there is no memory.
static inline struct request* new_request(ompi_communicator_t* comm,
                                          void (*on_end)(struct waiter*, const sennit_completion*)) {
  struct request* it = (struct request*)opal_free_list_get(&spare_requests);
  if (OPAL_UNLIKELY(it == NULL)) return NULL;
  OMPI_REQUEST_INIT(&it->super, false);
  it->super.req_state = OMPI_REQUEST_ACTIVE;
  it->super.req_status.MPI_ERROR = MPI_SUCCESS;
  it->super.req_status._cancelled = false;
  it->super.req_cancel = NULL;
  it->super.req_mpi_object.comm = comm;
  it->waiter.on_end = on_end;
  it->holders = 2;
  return it;
}

/// For a request that outlives the call that made it.
static inline void hold_comm(struct request* it) {
  OBJ_RETAIN(it->super.req_mpi_object.comm);
  it->holds_comm = true;
}

int free_request(ompi_request_t** request);
void hold_type(struct request* it, ompi_datatype_t* type);
void let_go(struct request* it);
/// Ends the operation with one of MPI's error classes.
void end_request(struct request* it, int error);
/// A waiter's function for an operation of which only the status matters.
void end_plainly(struct waiter* waiter, const sennit_completion* done);
/// Waits for the operation, frees the request, and returns its error class. `status` may be
/// MPI_STATUS_IGNORE.
int finish_request(struct request* it, ompi_status_public_t* status);

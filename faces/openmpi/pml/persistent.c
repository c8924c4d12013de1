// Persistent requests, which keep the description of a send or a receive.

#include "pml/pml.h"

static int make_persistent(struct request* it, struct transfer what, ompi_request_t** request) {
  if (it == NULL) return MPI_ERR_NO_MEM;
  OMPI_REQUEST_INIT(&it->super, true);
  it->super.req_start = pml_start;
  it->holders = 1;
  it->persistent = what;
  hold_comm(it);
  hold_type(it, what.type);
  *request = &it->super;
  return OMPI_SUCCESS;
}

int pml_isend_init(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** request) {
  return make_persistent(new_request(comm, end_plainly),
                         (struct transfer){(void*)buffer, count, type, rank, tag, mode, comm}, request);
}

int pml_irecv_init(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   ompi_communicator_t* comm, ompi_request_t** request) {
  return make_persistent(
      new_receive(comm),
      (struct transfer){
          .buffer = buffer, .count = count, .type = type, .rank = rank, .tag = tag, .comm = comm},
      request);
}

int pml_start(size_t count, ompi_request_t** requests) {
  for (size_t i = 0; i < count; ++i) {
    // Open MPI's own callers also pass requests that are not a pml's.
    if (requests[i] == NULL || requests[i]->req_type != OMPI_REQUEST_PML || !requests[i]->req_persistent)
      continue;
    struct request* it = (struct request*)requests[i];
    if (!REQUEST_COMPLETE(&it->super)) return MPI_ERR_REQUEST;
    OPAL_THREAD_ADD_FETCH32(&it->holders, 1);
    it->super.req_complete = REQUEST_PENDING;
    it->super.req_state = OMPI_REQUEST_ACTIVE;
    it->super.req_status._cancelled = false;
    it->waiter.on_end == end_plainly ? start_send(it, &it->persistent) : start_receive(it, &it->persistent);
  }
  return OMPI_SUCCESS;
}

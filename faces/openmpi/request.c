#include "request.h"

// After open_mpi.h.
#include <ompi/mca/pml/base/pml_base_bsend.h>

opal_free_list_t spare_requests;

typedef struct request sennit_request_t;

int free_request(ompi_request_t** request) {
  let_go((struct request*)*request);
  *request = MPI_REQUEST_NULL;
  return OMPI_SUCCESS;
}

static void construct_request(struct request* it) {
  it->super.req_type = OMPI_REQUEST_PML;
  it->super.req_free = free_request;
  it->holds_comm = false;
  it->type = NULL;
  it->layout = NULL;
  it->copy = NULL;
}

static OBJ_CLASS_INSTANCE(sennit_request_t, ompi_request_t, construct_request, NULL);

int open_requests(void) {
  OBJ_CONSTRUCT(&spare_requests, opal_free_list_t);
  return opal_free_list_init(&spare_requests, sizeof(struct request), (size_t)opal_cache_line_size,
                             OBJ_CLASS(sennit_request_t), 0, 0, 0, -1, 64, NULL, 0, NULL, NULL, NULL);
}

void close_requests(void) { OBJ_DESTRUCT(&spare_requests); }

void hold_type(struct request* it, ompi_datatype_t* type) {
  if (it->type != NULL || ompi_datatype_is_predefined(type)) return;
  OBJ_RETAIN(type);
  it->type = type;
}

void let_go(struct request* it) {
  if (OPAL_THREAD_ADD_FETCH32(&it->holders, -1) > 0) return;
  if (it->holds_comm) OBJ_RELEASE(it->super.req_mpi_object.comm);
  it->holds_comm = false;
  if (OPAL_UNLIKELY(it->type != NULL)) OBJ_RELEASE(it->type);
  it->type = NULL;
  OMPI_REQUEST_FINI(&it->super);
  opal_free_list_return(&spare_requests, &it->super.super);
}

void end_request(struct request* it, int error) {
  if (OPAL_UNLIKELY(it->layout != NULL || it->copy != NULL)) {
    free_layout(it->layout);
    if (it->copy != NULL) mca_pml_base_bsend_request_free(it->copy);
    it->layout = NULL;
    it->copy = NULL;
  }
  it->super.req_status.MPI_ERROR = error;
  note_tag(it->super.req_status.MPI_TAG);
  ompi_request_complete(&it->super, true);
  let_go(it);
}

void end_plainly(struct waiter* waiter, const sennit_completion* done) {
  end_request(OWNER_OF(waiter, struct request, waiter),
              OPAL_LIKELY(done->status == SENNIT_OK) ? MPI_SUCCESS : failed(done));
}

int finish_request(struct request* it, ompi_status_public_t* status) {
  if (opal_using_threads()) {
    ompi_request_wait_completion(&it->super);  // One thread polls, and the others sleep.
  } else {
    while (!REQUEST_COMPLETE(&it->super)) take_turn();
  }
  if (status != MPI_STATUS_IGNORE) OMPI_COPY_STATUS(status, it->super.req_status, false);
  const int error = it->super.req_status.MPI_ERROR;
  let_go(it);
  return error;
}

// MPI_Test, MPI_Testany and MPI_Wait on the pml's own requests. Open MPI's versions pay for a fence and for
// all its components' progress at every poll, which is more than the poll itself costs. They still do the
// rest.

#include "pml/pml.h"

static ompi_request_fns_t stock;

static inline bool is_under_way(const ompi_request_t* request) {
  return request->req_free == free_request && request->req_state == OMPI_REQUEST_ACTIVE &&
         !REQUEST_COMPLETE(request);
}

static int test_request(ompi_request_t** request, int* completed, ompi_status_public_t* status) {
  if (is_under_way(*request)) take_turn();
  if (!is_under_way(*request)) return stock.req_test(request, completed, status);
  *completed = false;
  return OMPI_SUCCESS;
}

static int test_any(size_t count, ompi_request_t** requests, int* index, int* completed,
                    ompi_status_public_t* status) {
  size_t under_way = 0;
  for (size_t i = 0; i < count; ++i) {
    if (is_under_way(requests[i])) {
      ++under_way;
    } else if (requests[i]->req_state != OMPI_REQUEST_INACTIVE) {
      return stock.req_test_any(count, requests, index, completed, status);
    }
  }
  if (under_way == 0) return stock.req_test_any(count, requests, index, completed, status);
  take_turn();
  *completed = false;
  *index = MPI_UNDEFINED;
  return OMPI_SUCCESS;
}

static int wait_for_request(ompi_request_t** request, ompi_status_public_t* status) {
  while (is_under_way(*request)) take_turn();
  return stock.req_wait(request, status);
}

void take_over_waiting(void) {
  stock = ompi_request_functions;
  ompi_request_functions.req_test = test_request;
  ompi_request_functions.req_test_any = test_any;
  ompi_request_functions.req_wait = wait_for_request;
}

void hand_back_waiting(void) {
  if (ompi_request_functions.req_wait == wait_for_request) ompi_request_functions = stock;
}

#include "endpoint.h"

#include <stdio.h>
#include <string.h>

sennit_endpoint* endpoint;

extern mca_pml_base_component_t mca_pml_sennit_component;

int open_endpoint(bool threads) {
  const sennit_endpoint_options options = {
      .thread_safe = threads, .keep_receives = true, .usable_at_exit = true};
  const sennit_status opened = sennit_open(&options, &endpoint);
  if (opened != SENNIT_OK) return refused(opened, "start");
  sennit_address address = sennit_own_address(endpoint);
  int published = OMPI_SUCCESS;
  OPAL_MODEX_SEND(published, MODEX_SCOPE, &mca_pml_sennit_component.pmlm_version, &address, sizeof address);
  if (published != OMPI_SUCCESS) close_endpoint();
  return published;
}

void close_endpoint(void) {
  sennit_destroy(endpoint);
  endpoint = NULL;
}

int meet(ompi_proc_t* proc) {
  sennit_address address = sennit_own_address(endpoint);
  if (proc != ompi_proc_local()) {
    int found = OMPI_SUCCESS;
    void* bytes = NULL;
    modex_size size = 0;
    OPAL_MODEX_RECV(found, &mca_pml_sennit_component.pmlm_version, &proc->super.proc_name, &bytes, &size);
    const bool whole = found == OMPI_SUCCESS && size == sizeof address;
    if (whole) memcpy(&address, bytes, sizeof address);
    free(bytes);
    if (!whole) {
      char line[256];
      snprintf(
          line, sizeof line,
          "rank %u has published no address; start every rank under `sennit run`, with the same Open MPI",
          proc->super.proc_name.vpid);
      sennit_log(SENNIT_LOG_ERROR, line);
      return OMPI_ERR_UNREACH;
    }
  }
  sennit_peer peer = 0;
  const sennit_status added = sennit_add_peer(endpoint, &address, &peer);
  if (added != SENNIT_OK) return refused(added, "add a rank");
  proc->proc_endpoints[PEER_SLOT] = (void*)((uintptr_t)peer + 1);  // NOLINT(performance-no-int-to-ptr)
  return OMPI_SUCCESS;
}

static int error_class_of(sennit_status status) {
  switch (status) {
    case SENNIT_TRUNCATED:
    case SENNIT_MISMATCH: return MPI_ERR_TRUNCATE;
    case SENNIT_NO_RESOURCES: return MPI_ERR_NO_MEM;
    case SENNIT_INVALID_ARGUMENT: return MPI_ERR_ARG;
    case SENNIT_OUT_OF_BOUNDS: return MPI_ERR_RMA_RANGE;
    default: return MPI_ERR_OTHER;
  }
}

int refused(sennit_status status, const char* what) {
  char line[1200];
  snprintf(line, sizeof line, "MPI cannot %s: %s", what, sennit_last_error());
  sennit_log(SENNIT_LOG_ERROR, line);
  return error_class_of(status);
}

int failed(const sennit_completion* done) {
  sennit_address address;
  sennit_text location = {"any rank"};
  if (sennit_address_of(endpoint, done->peer, &address) == SENNIT_OK)
    sennit_address_location(&address, &location);
  char line[512];
  snprintf(line, sizeof line, "MPI's %s with %s failed: %s", sennit_name_of(done->operation), location.chars,
           sennit_describe(done->status));
  sennit_log(SENNIT_LOG_ERROR, line);
  return error_class_of(done->status);
}

__attribute__((cold, noinline)) void lose_message(const sennit_completion* done) {
  // A rank that has finalized had no use for it.
  if (done->status != SENNIT_PEER_CLOSED)
    ompi_mpi_errors_are_fatal_comm_handler(NULL, &(int){failed(done)}, "a send that had completed");
}

int make_progress(void) {
  sennit_completion completions[64];
  const size_t count = OPAL_LIKELY(endpoint != NULL)
                           ? sennit_poll(endpoint, completions, sizeof completions / sizeof *completions)
                           : 0;
  for (const sennit_completion* done = completions; done < completions + count; ++done) {
    struct waiter* waiter = done->context;
    OPAL_LIKELY(waiter != NULL) ? waiter->on_end(waiter, done) : lose_message(done);
  }
  return (int)count;
}

shared_int32 turns_to_stock;

void take_turn(void) {
  if (OPAL_UNLIKELY(OPAL_THREAD_ADD_FETCH32(&turns_to_stock, -1) < 0)) {
    turns_to_stock = 63;
    opal_progress();
  } else {
    make_progress();
  }
}

// The pml, as Open MPI sees it.

#include "gpu.h"
#include "pml/pml.h"

// After open_mpi.h.
#include <ompi/mca/pml/base/base.h>
#include <ompi/runtime/mpiruntime.h>

static bool has_lock;

static int add_procs(ompi_proc_t** procs, size_t count) {
  // Open MPI names only this host's ranks at the start. The others are met at their first use.
  int error = mca_pml_base_pml_check_selected("sennit", procs, count);
  for (size_t i = 0; i < count && error == OMPI_SUCCESS; ++i) error = meet(procs[i]);
  return error;
}

static int del_procs(ompi_proc_t** procs, size_t count) {
  for (size_t i = 0; i < count; ++i) procs[i]->proc_endpoints[PEER_SLOT] = NULL;
  return OMPI_SUCCESS;
}

static int enable_pml(bool on) {
  (void)on;
  return OMPI_SUCCESS;
}

static int add_comm(ompi_communicator_t* comm) {
  if (OMPI_MAJOR_VERSION > 4 && opal_using_threads() && !has_lock) {
    sennit_log(
        SENNIT_LOG_ERROR,
        "a session has asked for MPI_THREAD_MULTIPLE, and MPI_Init did not; ask MPI_Init_thread for it too");
    return OMPI_ERR_NOT_SUPPORTED;
  }
  for (int i = 0; context_of(comm) > INT32_MAX && i < opal_pointer_array_get_size(&ompi_mpi_communicators);
       ++i) {
    const ompi_communicator_t* other = ompi_comm_lookup((uint32_t)i);
    if (other == NULL || other == comm || !OMPI_COMM_IS_PML_ADDED(other) ||
        context_of(other) != context_of(comm))
      continue;
    sennit_log(SENNIT_LOG_ERROR,
               "a new communicator's messages could not be told from an older one's; free some that were "
               "made from groups");
    return OMPI_ERR_OUT_OF_RESOURCE;
  }
  return OMPI_SUCCESS;
}

/// Drops the messages that were never received, or the next communicator with this context would get them.
static int del_comm(ompi_communicator_t* comm) {
  const sennit_options any_tag = {.ignore = UINT32_MAX};
  sennit_envelope envelope;
  for (uint64_t claim = 0; endpoint != NULL && sennit_claim(endpoint, SENNIT_ANY_PEER, tag_for(comm, 0),
                                                            &any_tag, &envelope, &claim) == SENNIT_OK;)
    sennit_discard(endpoint, claim);
  return OMPI_SUCCESS;
}

static int dump(ompi_communicator_t* comm, int verbose) {
  (void)comm, (void)verbose;
  const sennit_state* state = NULL;
  if (sennit_snapshot(endpoint, &state) != SENNIT_OK) return OMPI_ERROR;
  sennit_log(SENNIT_LOG_WARN, state->text);
  sennit_free(state);
  return OMPI_SUCCESS;
}

static mca_pml_base_module_t* init_pml(int* priority, bool progress_threads, bool threads) {
  static mca_pml_base_module_t module = {
      .pml_add_procs = add_procs,
      .pml_del_procs = del_procs,
      .pml_enable = enable_pml,
      .pml_progress = make_progress,
      .pml_add_comm = add_comm,
      .pml_del_comm = del_comm,
      .pml_irecv_init = pml_irecv_init,
      .pml_irecv = pml_irecv,
      .pml_recv = pml_recv,
      .pml_isend_init = pml_isend_init,
      .pml_isend = pml_isend,
      .pml_send = pml_send,
      .pml_iprobe = pml_iprobe,
      .pml_probe = pml_probe,
      .pml_start = pml_start,
      .pml_improbe = pml_improbe,
      .pml_mprobe = pml_mprobe,
      .pml_imrecv = pml_imrecv,
      .pml_mrecv = pml_mrecv,
      .pml_dump = dump,
      .pml_max_contextid = INT32_MAX,
      .pml_max_tag = INT32_MAX,
#ifdef MCA_PML_BASE_FLAG_SUPPORTS_EXT_CID
      .pml_flags = MCA_PML_BASE_FLAG_SUPPORTS_EXT_CID,
#endif
  };
  // If a session comes before MPI_Init, either may ask for threads later.
  has_lock =
      threads || progress_threads ||
      (OMPI_MAJOR_VERSION > 4 && (opal_using_threads() || ompi_mpi_state == OMPI_MPI_STATE_NOT_INITIALIZED));
  if (open_requests() != OMPI_SUCCESS || open_endpoint(has_lock) != OMPI_SUCCESS) {
    close_requests();
    return NULL;
  }
  open_gpu();
  if (!has_lock) take_over_waiting();
  *priority = 100;
  return &module;
}

static int finalize_pml(void) {
  if (endpoint == NULL) return OMPI_SUCCESS;
  hand_back_waiting();
  close_endpoint();
  close_gpu();
  close_requests();
  return OMPI_SUCCESS;
}

EXPORTED mca_pml_base_component_t mca_pml_sennit_component = {
    .pmlm_version = {PML_VERSION, COMPONENT_NAME}, .pmlm_init = init_pml, .pmlm_finalize = finalize_pml};

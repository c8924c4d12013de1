// Sends, in all four modes. Like Open MPI's own, they are never cancelled.

#include "pml/pml.h"

// After open_mpi.h.
#include <ompi/mca/pml/base/pml_base_bsend.h>

/// MPI orders messages only among themselves, so they need not wait for a window's gets.
static sennit_options send_options(const ompi_communicator_t* comm) {
  return (sennit_options){.flags = SENNIT_HAS_DATA | SENNIT_UNORDERED, .data = (uint32_t)comm->c_my_rank};
}

/// Returns whether the send is over, with no need of a request.
static inline bool send_at_once(const struct transfer* what) {
  sennit_piece piece;
  if (!is_contiguous(what->buffer, what->count, what->type, &piece) || piece.size > SENNIT_MAX_INJECT_SIZE ||
      what->mode == MCA_PML_BASE_SEND_SYNCHRONOUS)
    return false;
  const sennit_options options = send_options(what->comm);
  return sennit_inject(endpoint, peer_of(what->comm, what->rank), tag_for(what->comm, what->tag), piece.data,
                       piece.size, &options) == SENNIT_OK;
}

/// Sends `piece`, or else the request's layout.
static void post_send(struct request* it, const struct transfer* what, sennit_piece piece) {
  const sennit_peer peer = peer_of(what->comm, what->rank);
  const uint64_t tag = tag_for(what->comm, what->tag);
  const sennit_packer packer = {piece.size, pack_layout, it->layout};
  sennit_options options = send_options(what->comm);
  options.context = &it->waiter;
  if (what->mode == MCA_PML_BASE_SEND_SYNCHRONOUS) options.level = SENNIT_LEVEL_MATCHED;
  for (;; take_turn()) {
    const sennit_status posted = packer.state != NULL
                                     ? sennit_send_packed(endpoint, peer, tag, &packer, &options)
                                     : sennit_send(endpoint, peer, tag, piece.data, piece.size, &options);
    if (posted == SENNIT_BUSY) continue;
    if (posted != SENNIT_OK) end_request(it, refused(posted, "send"));
    return;
  }
}

static void end_buffered_send(struct waiter* waiter, const sennit_completion* done) {
  if (done->status != SENNIT_OK) lose_message(done);
  end_request(OWNER_OF(waiter, struct request, waiter), MPI_SUCCESS);
}

/// Sends a copy from the attached buffer, with a request of its own.
static int send_buffered(const struct transfer* what, size_t size) {
  // Open MPI makes progress when there is no room, which may end earlier sends and free theirs.
  void* copy = mca_pml_base_bsend_request_alloc_buf(size + (size == 0));
  if (copy == NULL) copy = mca_pml_base_bsend_request_alloc_buf(size + (size == 0));
  if (copy == NULL) return MPI_ERR_BUFFER;
  struct request* it = pack_all(copy, what->buffer, what->count, what->type)
                           ? new_request(what->comm, end_buffered_send)
                           : NULL;
  if (it == NULL) {
    mca_pml_base_bsend_request_free(copy);
    return MPI_ERR_NO_MEM;
  }
  it->copy = copy;
  post_send(it, what, (sennit_piece){copy, size});
  const int error = it->super.req_status.MPI_ERROR;
  let_go(it);
  return error;
}

void start_send(struct request* it, const struct transfer* what) {
  sennit_piece piece;
  const bool contiguous = is_contiguous(what->buffer, what->count, what->type, &piece);
  it->super.req_status.MPI_SOURCE = what->comm->c_my_rank;
  it->super.req_status.MPI_TAG = what->tag;
  it->super.req_status._ucount = piece.size;
  if (it->super.req_persistent && send_at_once(what)) {
    end_request(it, MPI_SUCCESS);
  } else if (what->mode == MCA_PML_BASE_SEND_BUFFERED) {
    end_request(it, send_buffered(what, piece.size));
  } else if (contiguous || (it->layout = layout_to_pack(what->buffer, what->count, what->type)) != NULL) {
    if (!contiguous) hold_type(it, what->type);
    post_send(it, what, piece);
  } else {
    end_request(it, MPI_ERR_NO_MEM);
  }
}

/// `request` is null for a send that blocks. Not inlined, so that the short path needs no frame.
__attribute__((noinline)) static int send_slowly(struct transfer what, ompi_request_t** request) {
  struct request* it = new_request(what.comm, end_plainly);
  if (it == NULL) return MPI_ERR_NO_MEM;
  start_send(it, &what);
  if (request == NULL) return finish_request(it, MPI_STATUS_IGNORE);
  hold_comm(it);
  *request = &it->super;
  return OMPI_SUCCESS;
}

int pml_send(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
             mca_pml_base_send_mode_t mode, ompi_communicator_t* comm) {
  const struct transfer what = {(void*)buffer, count, type, rank, tag, mode, comm};
  return OPAL_LIKELY(send_at_once(&what)) ? OMPI_SUCCESS : send_slowly(what, NULL);
}

int pml_isend(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
              mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** request) {
  const struct transfer what = {(void*)buffer, count, type, rank, tag, mode, comm};
  if (OPAL_UNLIKELY(!send_at_once(&what))) return send_slowly(what, request);
  note_tag(tag);
  *request = &ompi_request_empty;
  return OMPI_SUCCESS;
}

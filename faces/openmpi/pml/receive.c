// Receives and probes.

#include "pml/pml.h"

/// What a receive or a probe accepts.
struct pattern {
  sennit_peer peer;
  uint64_t tag;
  sennit_options options;
};

/// Returns false if the rank has no address.
static inline bool find_pattern(ompi_communicator_t* comm, int rank, int tag, struct pattern* found) {
  // Open MPI's own tags are negative, and MPI_ANY_TAG must not match them.
  found->options = (sennit_options){.ignore = tag == MPI_ANY_TAG ? INT32_MAX : 0};
  found->tag = tag_for(comm, tag == MPI_ANY_TAG ? 0 : tag);
  found->peer = rank == MPI_ANY_SOURCE ? SENNIT_ANY_PEER : peer_of(comm, rank);
  return rank == MPI_ANY_SOURCE || found->peer != SENNIT_ANY_PEER;
}

static void describe_message(ompi_status_public_t* status, uint64_t data, uint64_t tag, uint64_t size) {
  status->MPI_SOURCE = (int)data;
  status->MPI_TAG = (int32_t)tag;
  status->_ucount = size;
}

static void end_receive(struct waiter* waiter, const sennit_completion* done) {
  struct request* it = OWNER_OF(waiter, struct request, waiter);
  describe_message(&it->super.req_status, done->data, done->tag, done->size);
  int error = MPI_SUCCESS;
  if (OPAL_UNLIKELY(done->status != SENNIT_OK)) {
    it->super.req_status._cancelled = done->status == SENNIT_CANCELLED;
    if (done->status != SENNIT_CANCELLED)
      error = done->status == SENNIT_TRUNCATED ? MPI_ERR_TRUNCATE : failed(done);
  }
  end_request(it, error);
}

static int cancel_receive(ompi_request_t* request, int flag) {
  (void)flag;
  // A program may test the request once, and expect it to be over.
  if (sennit_cancel(endpoint, &((struct request*)request)->waiter, SENNIT_ONLY_ONE) == SENNIT_OK)
    make_progress();
  return OMPI_SUCCESS;
}

struct request* new_receive(ompi_communicator_t* comm) {
  struct request* it = new_request(comm, end_receive);
  if (OPAL_LIKELY(it != NULL)) it->super.req_cancel = cancel_receive;
  return it;
}

/// Gives the request a layout. If there is no memory, it ends the request and returns false.
static bool find_unpacker(struct request* it, void* buffer, size_t count, ompi_datatype_t* type,
                          sennit_unpacker* found) {
  it->layout = layout_to_unpack(buffer, count, type);
  if (it->layout == NULL) {
    end_request(it, MPI_ERR_NO_MEM);
    return false;
  }
  hold_type(it, type);
  *found = (sennit_unpacker){it->layout->size, unpack_layout, it->layout};
  return true;
}

void start_receive(struct request* it, const struct transfer* what) {
  struct pattern wanted;
  if (OPAL_UNLIKELY(!find_pattern(what->comm, what->rank, what->tag, &wanted))) {
    end_request(it, MPI_ERR_RANK);
    return;
  }
  wanted.options.context = &it->waiter;
  sennit_piece piece;
  sennit_unpacker unpacker;
  sennit_status posted = SENNIT_OK;
  if (OPAL_LIKELY(is_contiguous(what->buffer, what->count, what->type, &piece))) {
    posted = sennit_receive(endpoint, wanted.peer, wanted.tag, piece.data, piece.size, &wanted.options);
  } else if (find_unpacker(it, what->buffer, what->count, what->type, &unpacker)) {
    posted = sennit_receive_packed(endpoint, wanted.peer, wanted.tag, &unpacker, &wanted.options);
  }
  if (OPAL_UNLIKELY(posted != SENNIT_OK)) end_request(it, refused(posted, "receive"));
}

__attribute__((flatten)) int pml_irecv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                                       ompi_communicator_t* comm, ompi_request_t** request) {
  struct request* it = new_receive(comm);
  if (OPAL_UNLIKELY(it == NULL)) return MPI_ERR_NO_MEM;
  hold_comm(it);
  *request = &it->super;
  start_receive(it,
                &(struct transfer){
                    .buffer = buffer, .count = count, .type = type, .rank = rank, .tag = tag, .comm = comm});
  return OMPI_SUCCESS;
}

int pml_recv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag, ompi_communicator_t* comm,
             ompi_status_public_t* status) {
  ompi_request_t* request = NULL;
  const int posted = pml_irecv(buffer, count, type, rank, tag, comm, &request);
  return posted == OMPI_SUCCESS ? finish_request((struct request*)request, status) : posted;
}

/// The other probes are this one too, with no `message` if they are to leave what they find.
int pml_improbe(int rank, int tag, ompi_communicator_t* comm, int* matched, ompi_message_t** message,
                ompi_status_public_t* status) {
  struct pattern wanted;
  if (!find_pattern(comm, rank, tag, &wanted)) return MPI_ERR_RANK;
  if (message != NULL && (*message = ompi_message_alloc()) == NULL) return MPI_ERR_NO_MEM;
  sennit_envelope envelope;
  uint64_t claim = 0;
  const sennit_status found =
      message != NULL ? sennit_claim(endpoint, wanted.peer, wanted.tag, &wanted.options, &envelope, &claim)
                      : sennit_probe(endpoint, wanted.peer, wanted.tag, &wanted.options, &envelope);
  *matched = found == SENNIT_OK;
  if (found != SENNIT_OK) {
    if (message != NULL) ompi_message_return(*message);
    if (message != NULL) *message = MPI_MESSAGE_NULL;
    if (found != SENNIT_NOT_FOUND) return refused(found, "probe");
    opal_progress();
    return OMPI_SUCCESS;
  }
  if (status != MPI_STATUS_IGNORE) {
    describe_message(status, envelope.data, envelope.tag, envelope.size);
    status->_cancelled = false;
  }
  if (message == NULL) return OMPI_SUCCESS;
  OBJ_RETAIN(comm);
  (*message)->comm = comm;
  (*message)->req_ptr = (void*)(uintptr_t)claim;  // NOLINT(performance-no-int-to-ptr)
  (*message)->peer = (int)envelope.data;
  (*message)->count = envelope.size;
  return OMPI_SUCCESS;
}

int pml_iprobe(int rank, int tag, ompi_communicator_t* comm, int* matched, ompi_status_public_t* status) {
  return pml_improbe(rank, tag, comm, matched, NULL, status);
}

int pml_mprobe(int rank, int tag, ompi_communicator_t* comm, ompi_message_t** message,
               ompi_status_public_t* status) {
  int error = OMPI_SUCCESS;
  for (int matched = 0; !matched && error == OMPI_SUCCESS;)
    error = pml_improbe(rank, tag, comm, &matched, message, status);
  return error;
}

int pml_probe(int rank, int tag, ompi_communicator_t* comm, ompi_status_public_t* status) {
  return pml_mprobe(rank, tag, comm, NULL, status);
}

int pml_imrecv(void* buffer, size_t count, ompi_datatype_t* type, ompi_message_t** message,
               ompi_request_t** request) {
  struct request* it = new_request((*message)->comm, end_receive);
  if (it == NULL) return MPI_ERR_NO_MEM;
  it->holds_comm = true;  // In the message's place.
  *request = &it->super;
  const uint64_t claim = (uintptr_t)(*message)->req_ptr;
  ompi_message_return(*message);
  *message = MPI_MESSAGE_NULL;

  const sennit_options options = {.context = &it->waiter};
  sennit_piece piece;
  sennit_unpacker unpacker;
  sennit_status posted = SENNIT_OK;
  if (is_contiguous(buffer, count, type, &piece)) {
    posted = sennit_receive_claimed(endpoint, claim, piece.data, piece.size, &options);
  } else if (find_unpacker(it, buffer, count, type, &unpacker)) {
    posted = sennit_receive_claimed_packed(endpoint, claim, &unpacker, &options);
  }
  if (posted != SENNIT_OK) end_request(it, refused(posted, "receive"));
  return OMPI_SUCCESS;
}

int pml_mrecv(void* buffer, size_t count, ompi_datatype_t* type, ompi_message_t** message,
              ompi_status_public_t* status) {
  ompi_request_t* request = NULL;
  const int posted = pml_imrecv(buffer, count, type, message, &request);
  return posted == OMPI_SUCCESS ? finish_request((struct request*)request, status) : posted;
}

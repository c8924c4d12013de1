#pragma once

// A message's tag is its communicator's context and its MPI tag, and its data is the sender's rank.

#include "request.h"

// After open_mpi.h.
#include <ompi/message/message.h>

static inline uint64_t tag_for(const ompi_communicator_t* comm, int tag) {
  return (uint64_t)context_of(comm) << 32 | (uint32_t)tag;
}

/// Each starts the request's operation, or else ends the request with an error.
void start_send(struct request* it, const struct transfer* what);
void start_receive(struct request* it, const struct transfer* what);
/// A request that has not started. It is null if there is no memory.
struct request* new_receive(ompi_communicator_t* comm);

/// Only while one thread at a time calls MPI.
void take_over_waiting(void);
void hand_back_waiting(void);

int pml_send(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
             mca_pml_base_send_mode_t mode, ompi_communicator_t* comm);
int pml_isend(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
              mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** request);
int pml_recv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag, ompi_communicator_t* comm,
             ompi_status_public_t* status);
int pml_irecv(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag, ompi_communicator_t* comm,
              ompi_request_t** request);

int pml_iprobe(int rank, int tag, ompi_communicator_t* comm, int* matched, ompi_status_public_t* status);
int pml_probe(int rank, int tag, ompi_communicator_t* comm, ompi_status_public_t* status);
int pml_improbe(int rank, int tag, ompi_communicator_t* comm, int* matched, struct ompi_message_t** message,
                ompi_status_public_t* status);
int pml_mprobe(int rank, int tag, ompi_communicator_t* comm, struct ompi_message_t** message,
               ompi_status_public_t* status);
int pml_imrecv(void* buffer, size_t count, ompi_datatype_t* type, struct ompi_message_t** message,
               ompi_request_t** request);
int pml_mrecv(void* buffer, size_t count, ompi_datatype_t* type, struct ompi_message_t** message,
              ompi_status_public_t* status);

int pml_isend_init(const void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t* comm, ompi_request_t** request);
int pml_irecv_init(void* buffer, size_t count, ompi_datatype_t* type, int rank, int tag,
                   ompi_communicator_t* comm, ompi_request_t** request);
int pml_start(size_t count, ompi_request_t** requests);

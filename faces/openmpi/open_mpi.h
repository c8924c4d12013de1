#pragma once

// Open MPI's internal headers, and what differs between 4.1 and 5.0.

// clang-format off
#include <ompi_config.h>
// clang-format on

#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/op/op.h>
#include <ompi/request/request.h>
#include <opal/datatype/opal_convertor.h>
#include <opal/datatype/opal_datatype_internal.h>
#include <opal/runtime/opal_progress.h>

#include "sennit/sennit.h"

#define EXPORTED __attribute__((visibility("default")))
#define COMPONENT_NAME            \
  .mca_component_name = "sennit", \
  MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION)

// A proc has a slot for the pml only if Open MPI was built with UCX.
#ifdef OMPI_PROC_ENDPOINT_TAG_PML
#define PEER_SLOT OMPI_PROC_ENDPOINT_TAG_PML
#else
#define PEER_SLOT OMPI_PROC_ENDPOINT_TAG_BML
#endif

static inline size_t least(size_t one, size_t other) { return one < other ? one : other; }

#if OMPI_MAJOR_VERSION == 4
#include <opal/mca/pmix/pmix.h>

#define PML_VERSION MCA_PML_BASE_VERSION_2_0_0
#define COLL_VERSION MCA_COLL_BASE_VERSION_2_0_0
#define MODEX_SCOPE OPAL_PMIX_GLOBAL
typedef int32_t modex_size;
typedef volatile int32_t shared_int32;
typedef volatile int64_t shared_int64;

/// Names a communicator, alike at all its ranks.
static inline uint32_t context_of(const ompi_communicator_t* comm) { return comm->c_contextid; }
#else
#include <opal/mca/pmix/pmix-internal.h>

#define PML_VERSION MCA_PML_BASE_VERSION_2_1_0
#define COLL_VERSION MCA_COLL_BASE_VERSION_2_4_0
#define MODEX_SCOPE PMIX_GLOBAL
typedef size_t modex_size;
typedef opal_atomic_int32_t shared_int32;
typedef opal_atomic_int64_t shared_int64;

/// One that a session has made from a group has only a 128-bit name, whose base counts through the job. The
/// pml refuses a communicator for which this gives the same as for another.
static inline uint32_t context_of(const ompi_communicator_t* comm) {
  if (OPAL_LIKELY(OMPI_COMM_IS_GLOBAL_INDEX(comm))) return comm->c_index;
  return (uint32_t)(comm->c_contextid.cid_base + (comm->c_contextid.cid_sub.u64 * 0x9e3779b97f4a7c15 >> 32)) |
         1U << 31;
}
#endif

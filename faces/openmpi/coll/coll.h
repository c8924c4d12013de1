#pragma once

#include "request.h"

// After open_mpi.h.
#include <ompi/mca/coll/coll.h>

/// One communicator's collectives.
typedef struct {
  mca_coll_base_module_t super;
  bool has_group;  ///< It is made at first use, since it needs every rank's address.
  sennit_group group;
  /// Those that were chosen before this module, for the reductions that Sennit does not have.
  mca_coll_base_comm_coll_t stock;
} sennit_coll_t;

/// Does the collective, and returns one of MPI's error classes.
int run_collective(mca_coll_base_module_t* module, ompi_communicator_t* comm,
                   const sennit_collective_args* what);

void offer_data_movement(mca_coll_base_module_t* module);
void offer_reductions(mca_coll_base_module_t* module);

#define FOR_EACH_REDUCTION(DO) DO(allreduce) DO(reduce) DO(reduce_scatter_block) DO(scan) DO(exscan)

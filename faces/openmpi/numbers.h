#pragma once

// Sennit's names for MPI's predefined types and operations. Each function returns false if there is none.

#include "open_mpi.h"

static inline bool number_type_of(const ompi_datatype_t* type, sennit_type* found) {
  const opal_datatype_t* it = &type->super;
  // The pairs are predefined too, and are of two elements.
  if ((it->flags & OMPI_DATATYPE_FLAG_PREDEFINED) == 0 || it->nbElems != 1) return false;
  switch (it->id) {
    case OPAL_DATATYPE_INT1: *found = SENNIT_INT8; return true;
    case OPAL_DATATYPE_INT2: *found = SENNIT_INT16; return true;
    case OPAL_DATATYPE_INT4: *found = SENNIT_INT32; return true;
    case OPAL_DATATYPE_INT8: *found = SENNIT_INT64; return true;
    case OPAL_DATATYPE_BOOL:
    case OPAL_DATATYPE_UINT1: *found = SENNIT_UINT8; return it->size == 1;
    case OPAL_DATATYPE_UINT2: *found = SENNIT_UINT16; return true;
    case OPAL_DATATYPE_UINT4: *found = SENNIT_UINT32; return true;
    case OPAL_DATATYPE_UINT8: *found = SENNIT_UINT64; return true;
#ifdef OPAL_DATATYPE_LONG
    case OPAL_DATATYPE_LONG: *found = SENNIT_INT64; return it->size == 8;
    case OPAL_DATATYPE_UNSIGNED_LONG: *found = SENNIT_UINT64; return it->size == 8;
#endif
    case OPAL_DATATYPE_FLOAT4: *found = SENNIT_FLOAT32; return true;
    case OPAL_DATATYPE_FLOAT8: *found = SENNIT_FLOAT64; return true;
    case OPAL_DATATYPE_FLOAT_COMPLEX: *found = SENNIT_COMPLEX_FLOAT32; return it->size == 8;
    case OPAL_DATATYPE_DOUBLE_COMPLEX: *found = SENNIT_COMPLEX_FLOAT64; return it->size == 16;
    // Fortran's REAL*16 has the same id, and another format.
    default: *found = SENNIT_LONG_DOUBLE; return type == MPI_LONG_DOUBLE;
  }
}

static inline bool operation_of(const ompi_op_t* op, sennit_op* found) {
  if (op == MPI_NO_OP || op == MPI_REPLACE) {
    *found = op == MPI_NO_OP ? SENNIT_READ : SENNIT_WRITE;
    return true;
  }
  if ((op->o_flags & OMPI_OP_FLAGS_INTRINSIC) == 0) return false;
  switch (op->op_type) {
    case OMPI_OP_MIN: *found = SENNIT_MIN; return true;
    case OMPI_OP_MAX: *found = SENNIT_MAX; return true;
    case OMPI_OP_SUM: *found = SENNIT_SUM; return true;
    case OMPI_OP_PROD: *found = SENNIT_PRODUCT; return true;
    case OMPI_OP_LOR: *found = SENNIT_LOGICAL_OR; return true;
    case OMPI_OP_LAND: *found = SENNIT_LOGICAL_AND; return true;
    case OMPI_OP_LXOR: *found = SENNIT_LOGICAL_XOR; return true;
    case OMPI_OP_BOR: *found = SENNIT_BIT_OR; return true;
    case OMPI_OP_BAND: *found = SENNIT_BIT_AND; return true;
    case OMPI_OP_BXOR: *found = SENNIT_BIT_XOR; return true;
    default: return false;
  }
}

#pragma once

// Debian's packages lack this header. op.h needs it only for operations that are written in Fortran.

#define OMPI_INT_2_FINT(value) ((MPI_Fint)(value))

// Every MPI rank sends to every other at once, and checks what it gets.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { words = 16 };

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const size_t count = (size_t)size * words;
  int* out = calloc(count, sizeof *out);
  int* in = calloc(count, sizeof *in);
  MPI_Request* requests = calloc(2 * (size_t)size, sizeof(MPI_Request));
  for (int i = 0; i < size * words; ++i) out[i] = rank * size * words + i;

  // MPI_Alltoall may route small blocks through a few neighbours, and then few pairs of ranks would meet.
  for (int other = 0; other < size; ++other) {
    MPI_Irecv(&in[other * words], words, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[2 * other]);
    MPI_Isend(&out[other * words], words, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[2 * other + 1]);
  }
  MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);

  int wrong = 0;
  for (int i = 0; i < size * words; ++i) wrong += in[i] != (i / words * size + rank) * words + i % words;
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks got %d wrong words\n", size, wrong);
  free(requests);
  free(in);
  free(out);
  MPI_Finalize();
  return wrong != 0;
}

/* usage: hybrid STEPS
 *
 * MPI and OpenSHMEM in one program. Each letter is a step: M and m start and end MPI, S and s start and end
 * OpenSHMEM, X is shmem_global_exit(7) and A is MPI_Abort. After each step, whatever is running must work. */

#include <mpi.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int number = -1, count;

static void require(int holds, const char* what) {
  if (holds) return;
  (void)fprintf(stderr, "process %d: %s is wrong\n", number, what);
  exit(99);
}

/* Both libraries must number the processes alike. */
static void check_place(int own, int all) {
  require(number < 0 || (number == own && count == all), "the numbering");
  number = own;
  count = all;
}

static void use_mpi(void) {
  int rank = 0, size = 0, sum = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  check_place(rank, size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  require(sum == size * (size - 1) / 2, "a sum");
}

static void use_shmem(void) {
  static int word;
  check_place(shmem_my_pe(), shmem_n_pes());
  word = -1;
  shmem_barrier_all();
  shmem_int_p(&word, number, (number + 1) % count);
  shmem_barrier_all();
  require(word == (number + count - 1) % count, "a put");
}

int main(int argc, char** argv) {
  int has_mpi = 0, has_shmem = 0;
  for (const char* step = argv[argc - 1]; *step != '\0'; ++step) {
    if (*step == 'M') has_mpi = MPI_Init(NULL, NULL) == MPI_SUCCESS;
    if (*step == 'm') has_mpi = MPI_Finalize() != MPI_SUCCESS;
    if (*step == 'S') shmem_init(), has_shmem = 1;
    if (*step == 's') shmem_finalize(), has_shmem = 0;
    if (*step == 'X' || *step == 'A') {
      if (number != 0) pause();
      (void)puts("rank 0 leaves");
      (void)fflush(stdout);
      /* The others have left their last call by then, and the launcher has read that line. */
      usleep(200000);
      *step == 'X' ? shmem_global_exit(7) : (void)MPI_Abort(MPI_COMM_WORLD, 7);
    }
    if (has_mpi) use_mpi();
    if (has_shmem) use_shmem();
  }
  if (number == 0) printf("all checks passed on %d ranks\n", count);
  return 0;
}

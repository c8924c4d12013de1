// Every PE reads every other's heap with a plain load.

#include <shmem.h>
#include <stdio.h>

static int missed;
static int all_missed;

int main(void) {
  shmem_init();
  int* word = shmem_malloc(sizeof *word);
  *word = shmem_my_pe() + 1;
  shmem_barrier_all();
  for (int pe = 0; pe < shmem_n_pes(); ++pe) {
    const int* theirs = shmem_ptr(word, pe);
    missed += theirs == NULL || *theirs != pe + 1;
  }
  shmem_barrier_all();
  shmem_int_sum_reduce(SHMEM_TEAM_WORLD, &all_missed, &missed, 1);
  if (shmem_my_pe() == 0) printf("%d PEs missed %d heaps\n", shmem_n_pes(), all_missed);
  shmem_finalize();
  return all_missed != 0;
}

/* The frame for the fragment of docs/openshmem.md: of three PEs the last is killed, and the others add up. */

#include <pthread.h>
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { pes = 3, victim = 2, patience_seconds = 40 };

static struct {
  pthread_barrier_t barrier;
  char cards[1 << 16];
} * shared;

static int allgather(const void* mine, void* all, size_t size, void* pe) {
  if (pes * size > sizeof shared->cards) return 1;
  memcpy(shared->cards + *(int*)pe * size, mine, size);
  pthread_barrier_wait(&shared->barrier);
  memcpy(all, shared->cards, pes * size);
  pthread_barrier_wait(&shared->barrier);
  return 0;
}

static int run_pe(int pe) {
  static double own[1], total[1];
  const size_t count = 1;
  alarm(patience_seconds);
  if (shmemx_init_with(pe, pes, allgather, &pe) != SHMEMX_OK) return 1;
  own[0] = 1 << pe;
  pthread_barrier_wait(&shared->barrier);
  if (pe == victim) raise(SIGKILL);

#include "openshmem/when-a-pe-fails"

  const int right = total[0] == 1 + 2 && shmem_team_n_pes(team) == pes - 1;
  if (!right) fprintf(stderr, "PE %d has the sum %g over %d PEs\n", pe, total[0], shmem_team_n_pes(team));
  shmem_finalize();
  return !right;
}

int main(void) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return 1;
  pthread_barrierattr_t between_processes;
  pthread_barrierattr_init(&between_processes);
  pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->barrier, &between_processes, pes);

  for (int pe = 0; pe < pes; ++pe) {
    if (fork() == 0) return run_pe(pe);
  }
  int survivors = 0;
  for (int status = 0; wait(&status) > 0;) survivors += status == 0;
  return survivors == pes - 1 ? 0 : 1;
}

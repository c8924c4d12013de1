/* For launchers-test. */

#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long word, sum;

static void start_twice(void) {
  for (int job = 0; job < 2; ++job) {
    shmem_init();
    word = shmem_my_pe();
    if (shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &word, 1) == 0) printf("sum %ld in job %d\n", sum, job);
    shmem_finalize();
  }
}

static void survive(void) {
  shmem_team_t survivors;
  while (shmemx_try_barrier_all() == SHMEMX_OK) {
    if (shmem_my_pe() == 2) (void)raise(SIGKILL);
  }
  if (shmemx_team_survivors(&survivors) == SHMEMX_OK)
    printf("PE %d: %d survivors\n", shmem_my_pe(), shmem_team_n_pes(survivors));
  (void)fflush(stdout);
  shmem_finalize();
}

/* It will find the last words and the request to end the job waiting together, as a busy launcher does. */
static void stall_the_launcher(void) {
  const pid_t launcher = getppid();
  (void)kill(launcher, SIGSTOP);
  if (fork() > 0) return;
  (void)nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
  (void)kill(launcher, SIGCONT);
  _exit(0);
}

int main(int argc, char** argv) {
  const char* ending = argv[argc - 1];
  if (strcmp(ending, "twice") == 0) return start_twice(), 0;
  start_pes(0);
  if (strcmp(ending, "survive") == 0) return survive(), 0;
  printf("PE %d was here\n", _my_pe());
  shmem_barrier_all();
  if (strcmp(ending, "unfinalized") == 0) return 0;
  long on_stack = 0;
  if (_my_pe() == 1) {
    stall_the_launcher();
    strcmp(ending, "global_exit") == 0 ? shmem_global_exit(7) : shmem_long_p(&on_stack, 1, 0);
  }
  shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
  puts("went on");
  return 0;
}

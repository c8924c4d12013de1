/* For launchers-test. */

#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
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

/* The child inherits all that the launcher has given this PE, and must not take its place. */
static int run_a_child(const char* program) {
  char command[8192];
  (void)snprintf(command, sizeof command, "'%s' count", program);
  const int status = _my_pe() == 1 ? system(command) : 0;
  shmem_barrier_all();
  return status != 0;
}

/* As an MPI does that cannot be seen from outside, such as one that is linked statically. */
static void greet_the_launcher(const char* version) {
  const int launcher = (int)strtol(getenv("PMI_FD"), NULL, 10);
  char answer[128] = "";
  dprintf(launcher, "cmd=init pmi_version=%s pmi_subversion=%d\n", version, *version == '1');
  if (read(launcher, answer, sizeof answer - 1) <= 0 || strstr(answer, "rc=0") == NULL) exit(1);
  if (*version == '1') return;
  /* MPI_Init has a barrier too. Slurm hangs if one task greets it with PMI-2 after another has gone on to
   * PMI-1. */
  dprintf(launcher, "14    cmd=kvs-fence;");
  for (char* end = memset(answer, 0, sizeof answer); strstr(answer, "rc=0;") == NULL; ++end) {
    if (end == &answer[sizeof answer - 1] || read(launcher, end, 1) != 1) exit(1);
  }
}

int main(int argc, char** argv) {
  const char* ending = argv[argc - 1];
  if (strcmp(ending, "twice") == 0) return start_twice(), 0;
  if (getenv("GREET_BEFORE") != NULL) greet_the_launcher(getenv("GREET_BEFORE"));
  start_pes(0);
  if (getenv("GREET_AFTER") != NULL) greet_the_launcher(getenv("GREET_AFTER"));
  if (strcmp(ending, "survive") == 0) return survive(), 0;
  if (strcmp(ending, "count") == 0) return printf("a job of %d\n", _num_pes()), 0;
  if (strcmp(ending, "child") == 0) return run_a_child(argv[0]);
  printf("PE %d was here\n", _my_pe());
  shmem_barrier_all();
  if (strcmp(ending, "unfinalized") == 0) return 0;
  long on_stack = 0;
  if (_my_pe() == 1) {
    if (getenv("SLURM_JOB_ID") == NULL) stall_the_launcher();
    strcmp(ending, "global_exit") == 0 ? shmem_global_exit(7) : shmem_long_p(&on_stack, 1, 0);
  }
  shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
  puts("went on");
  return 0;
}

/* Heat spreads along a ring that is cut among the PEs. Each step, a PE puts its edge cells into its
 * neighbours' halos, with a signal.
 *
 *   sennit-oshcc halo.c -o halo && mpiexec -n 4 ./halo
 */

#include <shmem.h>
#include <stdio.h>

enum { cells = 8, steps = 1000, left = 0, right = 1 };

int main(void) {
  shmem_init();
  const int me = shmem_my_pe(), n_pes = shmem_n_pes();
  /* Two rows, for odd and even steps, each with a halo cell at both ends. */
  double(*rows)[cells + 2] = shmem_calloc(2, sizeof *rows);
  uint64_t* arrived = shmem_calloc(2, sizeof *arrived);
  if (me == 0) rows[0][1] = 100;

  for (uint64_t step = 0; step < steps; ++step) {
    double *now = rows[step % 2], *then = rows[1 - step % 2];
    shmem_put_signal(&now[cells + 1], &now[1], 1, &arrived[right], 1, SHMEM_SIGNAL_ADD,
                     (me + n_pes - 1) % n_pes);
    shmem_put_signal(&now[0], &now[cells], 1, &arrived[left], 1, SHMEM_SIGNAL_ADD, (me + 1) % n_pes);
    shmem_wait_until_all(arrived, 2, NULL, SHMEM_CMP_GT, step);
    for (int i = 1; i <= cells; ++i) then[i] = (now[i - 1] + 2 * now[i] + now[i + 1]) / 4;
  }

  /* No heat is lost, and some has reached every PE. */
  static double own, total, least;
  for (int i = 1; i <= cells; ++i) own += rows[steps % 2][i];
  const int right_result = shmem_sum_reduce(SHMEM_TEAM_WORLD, &total, &own, 1) == 0 &&
                           shmem_min_reduce(SHMEM_TEAM_WORLD, &least, &own, 1) == 0 && total > 99.999 &&
                           total < 100.001 && least > 0;
  if (me == 0)
    printf("heat %.3f on %d PEs: the halo exchange is %s\n", total, n_pes, right_result ? "right" : "WRONG");
  shmem_finalize();
  return right_result ? 0 : 1;
}

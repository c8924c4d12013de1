/* For unlike-test. Its two variants have variables of the same sizes, in another order. */

#include <shmem.h>
#include <stdio.h>

static struct {
#ifdef VARIANT_first
  long wanted, other;
#else
  long other, wanted;
#endif
} variables = {.wanted = 1, .other = 2};

int main(void) {
  int level = 0;
  if (shmem_init_thread(SHMEM_THREAD_SINGLE, &level) != 0) return puts("refused") < 0;
  printf("read %ld\n", shmem_long_g(&variables.wanted, 1 - shmem_my_pe()));
  return 0;
}

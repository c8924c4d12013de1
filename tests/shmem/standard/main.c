/* usage: standard [FAMILY...] */

#include <stdlib.h>

#include "check.h"

int me, n_pes, next, previous;
static int failures;
static _Alignas(64) char global_arena[ARENA_SIZE];
static char* arena;

void check(int holds, const char* text, const char* function, int line) {
  if (!holds && __atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED) < 10)
    fprintf(stderr, "PE %d: %s, line %d, %s: not %s\n", me, function, line,
            arena == global_arena ? "global" : "heap", text);
}

void* fresh(size_t size) {
  shmem_barrier_all();
  memset(arena, 0, size);
  shmem_barrier_all();
  return arena;
}

int main(int argc, char** argv) {
#define FAMILY(name) \
  { #name, test_##name }
  const struct {
    const char* name;
    void (*test)(void);
  } families[] = {
      FAMILY(queries),     FAMILY(memory),      FAMILY(locks),     FAMILY(contexts), FAMILY(threads),
      FAMILY(rma),         FAMILY(ordering),    FAMILY(signals),   FAMILY(atomics),  FAMILY(deferred_atomics),
      FAMILY(old_atomics), FAMILY(waits),       FAMILY(wait_sets), FAMILY(teams),    FAMILY(collectives),
      FAMILY(reductions),  FAMILY(active_sets), FAMILY(version16)};
  int level = -1;
  if (shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) != 0) return 1;
  me = shmem_my_pe();
  n_pes = shmem_n_pes();
  next = (me + 1) % n_pes;
  previous = (me + n_pes - 1) % n_pes;
  char* const heap_arena = shmem_malloc(ARENA_SIZE);
  int ran = 0;
  for (size_t i = 0; i < sizeof families / sizeof *families; ++i) {
    int chosen = argc == 1;
    for (int word = 1; word < argc; ++word) chosen |= strcmp(argv[word], families[i].name) == 0;
    for (int pass = 0; pass < 2 * chosen; ++pass) {
      arena = pass == 0 ? heap_arena : global_arena;
      families[i].test();
    }
    ran += chosen;
  }
  CHECK(argc == 1 || ran == argc - 1);
  if (failures > 0) shmem_global_exit(1);
  shmem_free(heap_arena);
  if (me == 0) printf("%d families passed on %d PEs\n", ran, n_pes);
  fflush(stdout);
  shmem_finalize();
  int initialized = 0;
#if SHMEM_MINOR_VERSION >= 6 /* Open MPI runs these too. */
  shmem_query_initialized(&initialized);
#endif
  return initialized;
}

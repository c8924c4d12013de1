#include <pthread.h>

#include "check.h"

void test_queries(void) {
  int major = 0, minor = 0, level = -1, on_stack = 0;
  char name[SHMEM_MAX_NAME_LEN] = "";
  shmem_info_get_version(&major, &minor);
  shmem_info_get_name(name);
  shmem_query_thread(&level);
  CHECK(major == SHMEM_MAJOR_VERSION && minor == SHMEM_MINOR_VERSION && level == SHMEM_THREAD_MULTIPLE);
  CHECK(strcmp(name, SHMEM_VENDOR_STRING) == 0);
  CHECK(me >= 0 && me < n_pes && _my_pe() == me && _num_pes() == n_pes);
  CHECK(shmem_pe_accessible(next) && !shmem_pe_accessible(n_pes));
  int* word = fresh(sizeof *word);
  CHECK(shmem_addr_accessible(word, next) && !shmem_addr_accessible(&on_stack, next));
  *word = 100 + me;
  shmem_barrier_all();
  const int* theirs = shmem_ptr(word, next);
  CHECK(shmem_ptr(word, me) == word && (theirs == NULL || *theirs == 100 + next));
}

static int is_symmetric(long* block, size_t last) {
  shmem_long_p(&block[last], me + 1, next);
  shmem_barrier_all();
  return block[last] == previous + 1;
}

void test_memory(void) {
  shmem_free(NULL);
  long* first = shmem_malloc(100 * sizeof(long));
  long* aligned = shmem_align(1 << 16, sizeof(long));
  CHECK(is_symmetric(first, 99) && is_symmetric(aligned, 0) && (uintptr_t)aligned % (1 << 16) == 0);
  first = shmem_realloc(first, 100000 * sizeof(long));
  CHECK(first[99] == previous + 1 && is_symmetric(first, 99999));
  first = shmem_realloc(first, 100 * sizeof(long));
  CHECK(first[99] == previous + 1 && aligned[0] == previous + 1);
  shmem_free(first);
  long* zeroed = shmem_calloc(100000, sizeof(long));
  long sum = 0;
  for (int i = 0; i < 100000; ++i) sum |= zeroed[i];
  CHECK(sum == 0);
  shmem_free(zeroed);
  shmem_free(aligned);
  long* hinted = shmem_malloc_with_hints(sizeof(long), SHMEM_MALLOC_ATOMICS_REMOTE);
  long* old = shrealloc(shmalloc(sizeof(long)), 2 * sizeof(long));
  CHECK(is_symmetric(hinted, 0) && is_symmetric(old, 1));
  shfree(old);
  shmem_free(hinted);
}

void test_locks(void) {
  long* lock = fresh(2 * sizeof *lock);
  long* count = lock + 1;
  for (int i = 0; i < 20; ++i) {
    if (i % 4 != 0 || shmem_test_lock(lock) != 0) shmem_set_lock(lock);
    shmem_long_p(count, shmem_long_g(count, n_pes - 1) + 1, n_pes - 1);
    shmem_clear_lock(lock);
  }
  shmem_barrier_all();
  CHECK(shmem_long_g(count, n_pes - 1) == 20L * n_pes);
  if (me == 0) CHECK(shmem_test_lock(lock) == 0);
  shmem_barrier_all();
  if (me != 0) CHECK(shmem_test_lock(lock) == 1);
  shmem_barrier_all();
  if (me == 0) shmem_clear_lock(lock);
}

void test_contexts(void) {
  const long options[] = {0, SHMEM_CTX_SERIALIZED, SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE};
  for (int i = 0; i < 3; ++i) {
    long* words = fresh(2 * sizeof *words);
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(options[i], &ctx) == 0);
    shmem_ctx_long_p(ctx, &words[0], 7, next);
    shmem_ctx_quiet(ctx);
    CHECK(shmem_long_g(&words[0], next) == 7);
    shmem_ctx_long_atomic_add(ctx, &words[1], 8, next);
    shmem_ctx_destroy(ctx);
    CHECK(shmem_long_atomic_fetch(&words[1], next) == 8);
  }
}

enum { threads = 4, turns = 50 };

static void* work(void* argument) {
  long* words = argument;
  const long index = shmem_long_atomic_fetch_inc(&words[0], me);
  shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
  if (index % 2 == 0) CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
  for (long i = 1; i <= turns; ++i) {
    long back = 0;
    shmem_ctx_long_atomic_inc(ctx, &words[1], next);
    shmem_ctx_long_p(ctx, &words[2 + index], i, next);
    shmem_ctx_quiet(ctx);
    shmem_ctx_long_get_nbi(ctx, &back, &words[2 + index], 1, next);
    shmem_ctx_quiet(ctx);
    CHECK(back == i);
  }
  if (index % 2 == 0) shmem_ctx_destroy(ctx);
  return NULL;
}

void test_threads(void) {
  long* words = fresh((2 + threads) * sizeof *words);
  pthread_t workers[threads];
  for (int i = 0; i < threads; ++i) CHECK(pthread_create(&workers[i], NULL, work, words) == 0);
  for (int i = 0; i < threads; ++i) pthread_join(workers[i], NULL);
  shmem_barrier_all();
  CHECK(words[1] == (long)threads * turns);
}

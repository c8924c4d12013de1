#include <stdlib.h>

#include "check.h"

#define TYPED(name, T)                                                                                    \
  static void rma_##name(void) {                                                                          \
    T(*rows)[12] = fresh(4 * sizeof *rows);                                                               \
    const T out[4] = {(T)(me + 1), (T)(me + 2), (T)(me + 3), (T)(me + 4)};                                \
    for (int form = 0; form < 4; ++form) {                                                                \
      IN_FORM(form, name, p, &rows[form][0], out[0], next);                                               \
      IN_FORM(form, name, put, &rows[form][1], out, 2, next);                                             \
      IN_FORM(form, name, put_nbi, &rows[form][3], out + 2, 2, next);                                     \
      IN_FORM(form, name, iput, &rows[form][5], out, 3, 2, 2, next);                                      \
    }                                                                                                     \
    shmem_barrier_all();                                                                                  \
    const int expected[12] = {1, 1, 2, 3, 4, 1, 0, 0, 3};                                                 \
    for (int form = 0; form < 4; ++form) {                                                                \
      T in[8] = {0};                                                                                      \
      for (int i = 0; i < 12; ++i) CHECK(rows[form][i] == (T)(expected[i] ? previous + expected[i] : 0)); \
      CHECK(IN_FORM(form, name, g, &rows[form][2], next) == out[1]);                                      \
      IN_FORM(form, name, get, in, &rows[form][1], 2, next);                                              \
      IN_FORM(form, name, iget, in + 4, &rows[form][1], 2, 3, 2, next);                                   \
      CHECK(in[0] == out[0] && in[1] == out[1] && in[4] == out[0] && in[5] == 0 && in[6] == out[3]);      \
      IN_FORM(form, name, get_nbi, in + 2, &rows[form][3], 1, next);                                      \
      shmem_quiet();                                                                                      \
      CHECK(in[2] == out[2] && in[3] == 0);                                                               \
    }                                                                                                     \
  }                                                                                                       \
  static void signal_##name(void) {                                                                       \
    uint64_t* signal = fresh(16 + 8 * sizeof(T));                                                         \
    T* words = (T*)(signal + 2);                                                                          \
    const T out = (T)(me + 1);                                                                            \
    for (int form = 0; form < 4; ++form) {                                                                \
      IN_FORM(form, name, put_signal, &words[form], &out, 1, signal, 1, SHMEM_SIGNAL_ADD, next);          \
      IN_FORM(form, name, put_signal_nbi, &words[4 + form], &out, 1, signal, 2, SHMEM_SIGNAL_ADD, next);  \
    }                                                                                                     \
    CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GE, 12) == 12);                                       \
    for (int i = 0; i < 8; ++i) CHECK(words[i] == (T)(previous + 1));                                     \
    shmem_quiet();                                                                                        \
  }
ALL_TYPES(TYPED)

static void fill(unsigned char* bytes, size_t size, int seed) {
  for (size_t i = 0; i < size; ++i) bytes[i] = (unsigned char)(i % 251 + 1 + (size_t)seed);
}

static int is_filled(const unsigned char* bytes, size_t size, int seed) {
  size_t i = 0;
  while (i < size && bytes[i] == (unsigned char)(i % 251 + 1 + (size_t)seed)) ++i;
  return i == size;
}

#define SIZES(X) X(8, 1) X(16, 2) X(32, 4) X(64, 8) X(128, 16)
#define CONTIGUOUS(size, width)                                                     \
  {                                                                                 \
    const size_t w = width;                                                         \
    unsigned char *at = fresh(5 * w), out[64], in[64] = {0};                        \
    fill(out, sizeof out, me);                                                      \
    shmem_put##size(at, out, 1, next);                                              \
    shmem_ctx_put##size(SHMEM_CTX_DEFAULT, at + w, out + w, 1, next);               \
    shmem_put##size##_nbi(at + 2 * w, out + 2 * w, 1, next);                        \
    shmem_ctx_put##size##_nbi(SHMEM_CTX_DEFAULT, at + 3 * w, out + 3 * w, 1, next); \
    shmem_barrier_all();                                                            \
    CHECK(is_filled(at, 4 * w, previous) && at[4 * w] == 0);                        \
    shmem_get##size(in, at, 1, next);                                               \
    shmem_ctx_get##size(SHMEM_CTX_DEFAULT, in + w, at + w, 1, next);                \
    shmem_get##size##_nbi(in + 2 * w, at + 2 * w, 1, next);                         \
    shmem_ctx_get##size##_nbi(SHMEM_CTX_DEFAULT, in + 3 * w, at + 3 * w, 1, next);  \
    shmem_quiet();                                                                  \
    CHECK(is_filled(in, 4 * w, me));                                                \
  }
#define STRIDED(size, width)                                                     \
  {                                                                              \
    const size_t w = width;                                                      \
    unsigned char *at = fresh(4 * w), out[32], in[32] = {0};                     \
    fill(out, sizeof out, me);                                                   \
    shmem_iput##size(at, out, 3, 1, 2, next);                                    \
    shmem_barrier_all();                                                         \
    shmem_iget##size(in, at, 1, 3, 2, next);                                     \
    CHECK(is_filled(in, 2 * w, me) && is_filled(at, w, previous) && at[w] == 0); \
  }
#define SIGNALLED(size, width)                                                               \
  {                                                                                          \
    const size_t w = width;                                                                  \
    uint64_t* signal = fresh(16 + 2 * w);                                                    \
    unsigned char *at = (unsigned char*)(signal + 2), out[32];                               \
    fill(out, sizeof out, me);                                                               \
    shmem_put##size##_signal(at, out, 1, signal, 5, SHMEM_SIGNAL_SET, next);                 \
    shmem_put##size##_signal_nbi(at + w, out + w, 1, signal + 1, 6, SHMEM_SIGNAL_SET, next); \
    CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_NE, 0) == 5);                            \
    while (shmem_signal_fetch(signal + 1) != 6) continue;                                    \
    CHECK(is_filled(at, 2 * w, previous));                                                   \
    shmem_quiet();                                                                           \
  }

void test_rma(void) {
#define RUN_RMA(name, T) rma_##name();
  ALL_TYPES(RUN_RMA)
  SIZES(CONTIGUOUS) CONTIGUOUS(mem, 1) SIZES(STRIDED) const size_t size = (3 << 20) + 5;
  unsigned char *at = fresh(size + 1), *local = malloc(size);
  fill(local, size, me);
  shmem_putmem(at + 1, local, size, next);
  memset(local, 0, size);
  shmem_putmem(at, local, 0, next);
  shmem_barrier_all();
  shmem_getmem(local, at + 1, size, next);
  CHECK(is_filled(at + 1, size, previous) && is_filled(local, size, me));
  free(local);
}

void test_signals(void) {
#define RUN_SIGNAL(name, T) signal_##name();
  ALL_TYPES(RUN_SIGNAL)
  SIZES(SIGNALLED) SIGNALLED(mem, 1)
}

void test_ordering(void) {
  enum { size = 3 << 20 }; /* More than can leave within the call. */
  static long global_flag;
  static unsigned char out[size];
  long* heap_flag = shmem_malloc(sizeof(long));
  for (long round = 1; round <= 6; ++round) {
    long* flag = round % 2 == 0 ? heap_flag : &global_flag;
    *flag = 0;
    unsigned char* at = fresh(size);
    fill(out, size, (int)round);
    shmem_putmem_nbi(at, out, size, next);
    shmem_fence();
    shmem_long_atomic_set(flag, round, next);
    shmem_long_wait_until(flag, SHMEM_CMP_EQ, round);
    CHECK(at[size - 1] == out[size - 1] && is_filled(at, size, (int)round));
    shmem_barrier_all();
  }
  shmem_free(heap_flag);
}

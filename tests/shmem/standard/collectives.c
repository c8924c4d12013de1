#include <complex.h>

#include "check.h"

#define WORLD SHMEM_TEAM_WORLD

/* Each of these has `out` and `in` of type T, and makes `call`, with `count` elements for each PE. */
#define WITH_BUFFERS(T, count, body)                              \
  {                                                               \
    const int each = (count), all = 3 * (each + n_pes) * n_pes;   \
    T *out = fresh(2 * (size_t)all * sizeof(T)), *in = out + all; \
    for (int i = 0; i < all; ++i) out[i] = (T)VALUE(me, i);       \
    shmem_barrier_all();                                          \
    body                                                          \
  }
#define VALUE(pe, i) (((pe)*11 + (i)) % 100 + 1)

#define BROADCAST(T, count, at_root, call)                                                 \
  WITH_BUFFERS(T, count, const int root = n_pes / 2; call; for (int i = 0; i <= each; ++i) \
                   CHECK(in[i] == (T)(i < each && ((at_root) || me != root) ? VALUE(root, i) : 0));)
#define COLLECT(T, count, growth, call)                                                        \
  WITH_BUFFERS(T, count, const size_t mine = (size_t)(each + (growth)*me); call; int at = 0;   \
               for (int pe = 0; pe < n_pes; ++pe) for (int i = 0; i < each + (growth)*pe; ++i) \
                   CHECK(in[at++] == (T)VALUE(pe, i));                                         \
               CHECK(in[at] == 0);)
#define ALLTOALL(T, count, dst, sst, call)                           \
  WITH_BUFFERS(                                                      \
      T, count, call; for (int i = 0; i < each * n_pes * (dst); ++i) \
          CHECK(in[i] ==                                             \
                (T)(i % (dst) == 0 ? VALUE(i / (dst) / each, (me * each + i / (dst) % each) * (sst)) : 0));)

#define MOVES(T, count, prefix, suffix)                                                             \
  BROADCAST(T, count, 1, CHECK(prefix##broadcast##suffix(WORLD, in, out, (size_t)each, root) == 0)) \
  COLLECT(T, count, 0, CHECK(prefix##fcollect##suffix(WORLD, in, out, mine) == 0))                  \
  COLLECT(T, count, 1, CHECK(prefix##collect##suffix(WORLD, in, out, mine) == 0))                   \
  ALLTOALL(T, count, 1, 1, CHECK(prefix##alltoall##suffix(WORLD, in, out, (size_t)each) == 0))      \
  ALLTOALL(T, count, 2, 3, CHECK(prefix##alltoalls##suffix(WORLD, in, out, 2, 3, (size_t)each) == 0))
#define TYPED_MOVES(name, T) \
  static void moves_##name(void) { MOVES(T, 2, shmem_##name##_, ) }
ALL_TYPES(TYPED_MOVES)

void test_collectives(void) {
#define RUN_MOVES(name, T) moves_##name();
  ALL_TYPES(RUN_MOVES)
  MOVES(double, 9000, shmem_, )
  MOVES(char, 3, shmem_, mem)
  /* No PE leaves a sync before all have come. */
  long* arrivals = fresh(sizeof *arrivals);
  for (long round = 1; round <= 20; ++round) {
    (void)shmem_long_atomic_fetch_inc(arrivals, 0);
    if (round % 2 == 0)
      shmem_sync_all();
    else
      (void)shmem_team_sync(WORLD);
    CHECK(shmem_long_atomic_fetch(arrivals, 0) >= round * n_pes);
  }
}

/* `fold` makes the next `expected` from it and `value`. The values are small, so that nothing is rounded. */
#define REDUCE(T, count, first, fold, call)                                  \
  {                                                                          \
    const int each = (count);                                                \
    T *out = fresh((3 * (size_t)each + 64) * sizeof(T)), *in = out + each;   \
    for (int i = 0; i < each; ++i) out[i] = (T)((first) + (me + i) % 3 / 2); \
    shmem_barrier_all();                                                     \
    call;                                                                    \
    for (int i = 0; i < each; ++i) {                                         \
      T expected = (T)((first) + i % 3 / 2);                                 \
      for (int pe = 1; pe < n_pes; ++pe) {                                   \
        const T value = (T)((first) + (pe + i) % 3 / 2);                     \
        expected = (T)(fold);                                                \
      }                                                                      \
      CHECK(in[i] == expected);                                              \
    }                                                                        \
  }
#define BITS(how, name, T)                                                    \
  how(name, T, and, 5, expected& value) how(name, T, or, 5, expected | value) \
      how(name, T, xor, 5, expected ^ value)
#define ORDER(how, name, T)                                 \
  how(name, T, max, 5, value > expected ? value : expected) \
      how(name, T, min, 5, value < expected ? value : expected)
#define ARITHMETIC(how, name, T) how(name, T, sum, 5, expected + value) how(name, T, prod, 1, expected* value)

#define ON_TEAM(name, T, op, first, fold)                              \
  REDUCE(T, 3, first, fold,                                            \
         CHECK(shmem_##name##_##op##_reduce(WORLD, in, out, 2) == 0 && \
               shmem_##op##_reduce(WORLD, in + 2, out + 2, 1) == 0))
#define TEAM_BITS(name, T) BITS(ON_TEAM, name, T)
#define TEAM_NUMBERS(name, T) ORDER(ON_TEAM, name, T) ARITHMETIC(ON_TEAM, name, T)

void test_reductions(void) {
  BITWISE_TYPES(TEAM_BITS)
  NARROW_TYPES(TEAM_BITS)
  TEAM_BITS(size, size_t)
  ALL_TYPES(TEAM_NUMBERS)
  ARITHMETIC(ON_TEAM, complexd, double complex)
  ARITHMETIC(ON_TEAM, complexf, float complex)
  REDUCE(long, 100003, 5, expected + value, CHECK(shmem_long_sum_reduce(WORLD, in, out, (size_t)each) == 0))
  REDUCE(int, 3, 5, expected + value, CHECK(shmem_int_sum_reduce(WORLD, in = out, out, 3) == 0))
}

static long work[SHMEM_SYNC_SIZE];
#define ALL_PES 0, 0, n_pes
#define ON_SET(name, T, op, first, fold) \
  REDUCE(T, 3, first, fold, shmem_##name##_##op##_to_all(in, out, 3, ALL_PES, in + 3, work))
#define SET_BITS(name, T) BITS(ON_SET, name, T)
#define SET_NUMBERS(name, T) ORDER(ON_SET, name, T) ARITHMETIC(ON_SET, name, T)
#define SET_MOVES(bits)                                                                  \
  BROADCAST(int##bits##_t, 2, 0, shmem_broadcast##bits(in, out, 2, root, ALL_PES, work)) \
  COLLECT(int##bits##_t, 2, 0, shmem_fcollect##bits(in, out, mine, ALL_PES, work))       \
  COLLECT(int##bits##_t, 2, 1, shmem_collect##bits(in, out, mine, ALL_PES, work))        \
  ALLTOALL(int##bits##_t, 2, 1, 1, shmem_alltoall##bits(in, out, 2, ALL_PES, work))      \
  ALLTOALL(int##bits##_t, 2, 2, 3, shmem_alltoalls##bits(in, out, 2, 3, 2, ALL_PES, work))

void test_active_sets(void) {
  for (int i = 0; i < SHMEM_SYNC_SIZE; ++i) work[i] = SHMEM_SYNC_VALUE;
  SET_MOVES(32)
  SET_MOVES(64)
  SIGNED_TYPES(SET_BITS)
  SET_BITS(short, short)
  SIGNED_TYPES(SET_NUMBERS)
  FLOAT_TYPES(SET_NUMBERS)
  SET_NUMBERS(short, short)
  SET_NUMBERS(longdouble, long double)
  ARITHMETIC(ON_SET, complexd, double complex)
  ARITHMETIC(ON_SET, complexf, float complex)
  /* The odd and the even PEs, at once. */
  long* word = fresh(sizeof *word);
  const int first = me % 2, size = (n_pes - first + 1) / 2;
  shmem_long_atomic_inc(word, first);
  shmem_barrier(first, 1, size, work);
  CHECK(shmem_long_atomic_fetch(word, first) == size);
  shmem_barrier_all();
  (void)shmem_long_atomic_fetch_inc(word, first);
  shmem_sync(first, 1, size, work);
  CHECK(shmem_long_atomic_fetch(word, first) == 2L * size);
  /* A busy set outlasts many others, of which only one of its members knows. */
  word = fresh((1 + 300 * SHMEM_SYNC_SIZE) * sizeof *word);
  for (int i = 0; i < 40; ++i) shmem_barrier(ALL_PES, work);
  for (int i = 0; me == 0 && i < 300; ++i) shmem_barrier(0, 0, 1, word + 1 + i * SHMEM_SYNC_SIZE);
  shmem_long_atomic_inc(word, 0);
  shmem_barrier(ALL_PES, work);
  CHECK(shmem_long_atomic_fetch(word, 0) == n_pes);
}

#include "check.h"

#define EXTENDED(name, T)                                                            \
  {                                                                                  \
    T* word = fresh(2 * sizeof(T));                                                  \
    for (int form = 0; form < 4; ++form) {                                           \
      IN_FORM(form, name, atomic_set, word, (T)(form + 2.5), next);                  \
      shmem_quiet();                                                                 \
      CHECK(IN_FORM(form, name, atomic_swap, word, (T)-3, next) == (T)(form + 2.5)); \
      CHECK(IN_FORM(form, name, atomic_fetch, word, next) == (T)-3);                 \
    }                                                                                \
    CHECK(word[1] == 0);                                                             \
  }

#define STANDARD(name, T)                                                           \
  {                                                                                 \
    T* word = fresh(2 * sizeof(T));                                                 \
    for (int form = 0; form < 4; ++form) {                                          \
      CHECK(IN_FORM(form, name, atomic_fetch_add, word, (T)5, next) == 0);          \
      CHECK(IN_FORM(form, name, atomic_fetch_inc, word, next) == 5);                \
      CHECK(IN_FORM(form, name, atomic_compare_swap, word, (T)5, (T)1, next) == 6); \
      CHECK(IN_FORM(form, name, atomic_compare_swap, word, (T)6, (T)0, next) == 6); \
      IN_FORM(form, name, atomic_add, word + 1, (T)10, 0);                          \
      IN_FORM(form, name, atomic_inc, word + 1, 0);                                 \
    }                                                                               \
    shmem_barrier_all();                                                            \
    CHECK(word[0] == 0 && word[1] == (T)(me == 0 ? 44 * n_pes : 0));                \
  }

#define BITWISE(name, T)                                                    \
  {                                                                         \
    T* word = fresh(sizeof(T));                                             \
    for (int form = 0; form < 4; ++form) {                                  \
      CHECK(IN_FORM(form, name, atomic_fetch_or, word, (T)12, next) == 0);  \
      CHECK(IN_FORM(form, name, atomic_fetch_xor, word, (T)5, next) == 12); \
      CHECK(IN_FORM(form, name, atomic_fetch_and, word, (T)3, next) == 9);  \
      IN_FORM(form, name, atomic_or, word, (T)7, next);                     \
      shmem_fence();                                                        \
      IN_FORM(form, name, atomic_and, word, (T)13, next);                   \
      shmem_fence();                                                        \
      IN_FORM(form, name, atomic_xor, word, (T)9, next);                    \
      shmem_quiet();                                                        \
      CHECK(shmem_##name##_atomic_swap(word, 0, next) == 12);               \
    }                                                                       \
  }

void test_atomics(void) {
  ATOMIC_TYPES(EXTENDED)
  FLOAT_TYPES(EXTENDED)
  ATOMIC_TYPES(STANDARD)
  BITWISE_TYPES(BITWISE)
  /* Each ticket goes to one PE. */
  long* tickets = fresh((1 + 100 * (size_t)n_pes) * sizeof(long));
  for (int i = 0; i < 100; ++i)
    shmem_long_atomic_inc(&tickets[1 + shmem_long_atomic_fetch_inc(tickets, 0)], 0);
  shmem_barrier_all();
  for (int i = 1; me == 0 && i <= 100 * n_pes; ++i) CHECK(tickets[i] == 1);
}

#define GIVES(expected, T, call) \
  {                              \
    T old = 99;                  \
    call;                        \
    shmem_quiet();               \
    CHECK(old == (expected));    \
  }
#define DEFERRED(name, T, cases)           \
  {                                        \
    T* word = fresh(sizeof(T));            \
    for (int form = 0; form < 4; ++form) { \
      cases                                \
    }                                      \
  }
#define DEFERRED_EXTENDED(name, T)                                                                  \
  DEFERRED(name, T,                                                                                 \
           GIVES((T)form, T, IN_FORM(form, name, atomic_swap_nbi, &old, word, (T)(form + 1), next)) \
               GIVES((T)(form + 1), T, IN_FORM(form, name, atomic_fetch_nbi, &old, word, next)))
#define DEFERRED_STANDARD(name, T)                                                        \
  DEFERRED(name, T,                                                                       \
           GIVES(0, T, IN_FORM(form, name, atomic_fetch_add_nbi, &old, word, (T)5, next)) \
               GIVES(5, T, IN_FORM(form, name, atomic_fetch_inc_nbi, &old, word, next))   \
                   GIVES(6, T, IN_FORM(form, name, atomic_compare_swap_nbi, &old, word, (T)6, (T)0, next)))
#define DEFERRED_BITWISE(name, T)                                                              \
  DEFERRED(name, T,                                                                            \
           GIVES(0, T, IN_FORM(form, name, atomic_fetch_or_nbi, &old, word, (T)12, next))      \
               GIVES(12, T, IN_FORM(form, name, atomic_fetch_xor_nbi, &old, word, (T)5, next)) \
                   GIVES(9, T, IN_FORM(form, name, atomic_fetch_and_nbi, &old, word, (T)6, next)))

void test_deferred_atomics(void) {
  ATOMIC_TYPES(DEFERRED_EXTENDED)
  FLOAT_TYPES(DEFERRED_EXTENDED) ATOMIC_TYPES(DEFERRED_STANDARD) BITWISE_TYPES(DEFERRED_BITWISE)
}

#define OLD_EXTENDED(name, T)                                                     \
  {                                                                               \
    T* word = fresh(sizeof(T));                                                   \
    shmem_##name##_set(word, 2, next);                                            \
    shmem_quiet();                                                                \
    CHECK(shmem_##name##_swap(word, 3, next) == 2);                               \
    CHECK(shmem_swap(word, (T)4, next) == 3);                                     \
    CHECK(shmem_##name##_fetch(word, next) == 4 && shmem_fetch(word, next) == 4); \
  }
#define OLD_STANDARD(name, T)                             \
  {                                                       \
    T* word = fresh(sizeof(T));                           \
    CHECK(shmem_##name##_fadd(word, 5, next) == 0);       \
    CHECK(shmem_##name##_finc(word, next) == 5);          \
    shmem_##name##_add(word, 10, next);                   \
    shmem_##name##_inc(word, next);                       \
    shmem_quiet();                                        \
    CHECK(shmem_##name##_cswap(word, 17, 1, next) == 17); \
    CHECK(shmem_fadd(word, (T)1, next) == 1);             \
  }

void test_old_atomics(void) {
  SIGNED_TYPES(OLD_EXTENDED) FLOAT_TYPES(OLD_EXTENDED) SIGNED_TYPES(OLD_STANDARD)
}

#include "check.h"

#define SINGLE(name, T)                                                 \
  {                                                                     \
    T* words = fresh(2 * sizeof(T));                                    \
    CHECK(!shmem_##name##_test(words, SHMEM_CMP_EQ, 5));                \
    shmem_barrier_all();                                                \
    shmem_##name##_p(words, 5, next);                                   \
    shmem_##name##_wait_until(words, SHMEM_CMP_GT, 0);                  \
    CHECK(words[0] == 5);                                               \
    shmem_##name##_p(words + 1, 6, next);                               \
    shmem_wait_until(words + 1, SHMEM_CMP_NE, (T)0);                    \
    CHECK(words[1] == 6);                                               \
    for (int other = 4; other <= 6; ++other) {                          \
      CHECK(shmem_test(words, SHMEM_CMP_EQ, (T)other) == (5 == other)); \
      CHECK(shmem_test(words, SHMEM_CMP_NE, (T)other) == (5 != other)); \
      CHECK(shmem_test(words, SHMEM_CMP_GT, (T)other) == (5 > other));  \
      CHECK(shmem_test(words, SHMEM_CMP_GE, (T)other) == (5 >= other)); \
      CHECK(shmem_test(words, SHMEM_CMP_LT, (T)other) == (5 < other));  \
      CHECK(shmem_test(words, SHMEM_CMP_LE, (T)other) == (5 <= other)); \
    }                                                                   \
  }
#define OLD(name, T)                                   \
  {                                                    \
    T* word = fresh(sizeof(T));                        \
    shmem_##name##_p(word, -1, next);                  \
    shmem_##name##_wait(word, 0);                      \
    CHECK(shmem_##name##_test(word, SHMEM_CMP_LT, 0)); \
  }

void test_waits(void) {
  ATOMIC_TYPES(SINGLE) SINGLE(short, short) SINGLE(ushort, unsigned short) SIGNED_TYPES(OLD)
}

#define SETS(name, T)                                                                                     \
  {                                                                                                       \
    T* words = fresh(4 * sizeof(T));                                                                      \
    const T values[4] = {1, 2, 3, 4};                                                                     \
    const int odd_only[4] = {1, 0, 1, 0}, none[4] = {1, 1, 1, 1};                                         \
    size_t found[4];                                                                                      \
    CHECK(shmem_test_any(words, 4, NULL, SHMEM_CMP_NE, (T)0) == SIZE_MAX);                                \
    CHECK(shmem_test_some(words, 4, found, NULL, SHMEM_CMP_NE, (T)0) == 0);                               \
    CHECK(shmem_wait_until_any(words, 4, none, SHMEM_CMP_NE, (T)0) == SIZE_MAX);                          \
    CHECK(shmem_wait_until_some(words, 0, found, NULL, SHMEM_CMP_NE, (T)0) == 0);                         \
    shmem_barrier_all();                                                                                  \
    shmem_atomic_set(words + 1, values[1], next);                                                         \
    CHECK(shmem_##name##_wait_until_any(words, 4, NULL, SHMEM_CMP_NE, 0) == 1);                           \
    CHECK(shmem_##name##_wait_until_any_vector(words, 4, NULL, SHMEM_CMP_EQ, values) == 1);               \
    CHECK(shmem_##name##_test_any_vector(words, 4, odd_only, SHMEM_CMP_EQ, values) == 1);                 \
    CHECK(shmem_##name##_wait_until_some(words, 4, found, NULL, SHMEM_CMP_NE, 0) == 1 && found[0] == 1);  \
    CHECK(!shmem_##name##_test_all(words, 4, odd_only, SHMEM_CMP_NE, 0));                                 \
    shmem_barrier_all();                                                                                  \
    shmem_atomic_set(words + 3, values[3], next);                                                         \
    shmem_##name##_wait_until_all(words, 4, odd_only, SHMEM_CMP_NE, 0);                                   \
    CHECK(shmem_##name##_test_all_vector(words, 4, odd_only, SHMEM_CMP_EQ, values));                      \
    CHECK(shmem_##name##_test_some_vector(words, 4, found, NULL, SHMEM_CMP_EQ, values) == 2 &&            \
          found[0] * found[1] == 3);                                                                      \
    CHECK(shmem_##name##_wait_until_some_vector(words, 4, found, NULL, SHMEM_CMP_LT, values) == 2 &&      \
          found[0] + found[1] == 2);                                                                      \
    unsigned seen = 0;                                                                                    \
    for (int i = 0; i < 200; ++i) seen |= 1U << shmem_##name##_test_any(words, 4, NULL, SHMEM_CMP_NE, 0); \
    CHECK(seen == 10);                                                                                    \
    shmem_barrier_all();                                                                                  \
    for (int i = 0; i < 4; i += 2) shmem_atomic_set(words + i, values[i], next);                          \
    shmem_wait_until_all_vector(words, 4, NULL, SHMEM_CMP_EQ, values);                                    \
    CHECK(memcmp(words, values, sizeof values) == 0);                                                     \
  }

void test_wait_sets(void) { ATOMIC_TYPES(SETS) }

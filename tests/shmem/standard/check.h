/* Tests of the standard routines, written from the OpenSHMEM 1.6 specification. They use nothing of Sennit's.
 */
#ifndef CHECK_H
#define CHECK_H

#include <shmem.h>
#include <stdio.h>
#include <string.h>

extern int me, n_pes, next, previous;
void check(int holds, const char* text, const char* function, int line);
#define CHECK(condition) check((condition), #condition, __func__, __LINE__)

/* Zeroed symmetric memory: on the heap in one pass, and a global variable in the other. It is a barrier too.
 */
#define ARENA_SIZE (4 << 20)
void* fresh(size_t size);

/* Each calls X(name, type). */
#define SIGNED_TYPES(X) X(int, int) X(long, long) X(longlong, long long)
#define BITWISE_TYPES(X)  \
  X(uint, unsigned)       \
  X(ulong, unsigned long) \
  X(ulonglong, unsigned long long) X(int32, int32_t) X(int64, int64_t) X(uint32, uint32_t) X(uint64, uint64_t)
#define ATOMIC_TYPES(X) SIGNED_TYPES(X) BITWISE_TYPES(X) X(size, size_t) X(ptrdiff, ptrdiff_t)
#define FLOAT_TYPES(X) X(float, float) X(double, double)
#define NARROW_TYPES(X)   \
  X(uchar, unsigned char) \
  X(ushort, unsigned short) X(int8, int8_t) X(int16, int16_t) X(uint8, uint8_t) X(uint16, uint16_t)
#define ALL_TYPES(X) \
  ATOMIC_TYPES(X)    \
  FLOAT_TYPES(X)     \
  NARROW_TYPES(X) X(longdouble, long double) X(char, char) X(schar, signed char) X(short, short)

/* Each form of a routine: typed, typed with a context, and the two generic ones. */
#define IN_FORM(form, name, verb, ...)                                       \
  ((form) == 0   ? shmem_##name##_##verb(__VA_ARGS__)                        \
   : (form) == 1 ? shmem_ctx_##name##_##verb(SHMEM_CTX_DEFAULT, __VA_ARGS__) \
   : (form) == 2 ? shmem_##verb(__VA_ARGS__)                                 \
                 : shmem_##verb(SHMEM_CTX_DEFAULT, __VA_ARGS__))

void test_queries(void), test_memory(void), test_locks(void), test_contexts(void), test_threads(void);
void test_rma(void), test_ordering(void), test_signals(void);
void test_atomics(void), test_deferred_atomics(void), test_old_atomics(void);
void test_waits(void), test_wait_sets(void);
void test_teams(void), test_collectives(void), test_reductions(void), test_active_sets(void);
void test_version16(void);

#endif

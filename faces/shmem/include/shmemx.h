/* Sennit's extensions to OpenSHMEM: starting without a launcher, surviving a dead PE, and calls from kernels.
 */
#ifndef SENNIT_SHMEMX_H
#define SENNIT_SHMEMX_H

#include "shmem.h"

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* What the calls here return, and the standard ones that return a status. New values may be added. */
enum {
  SHMEMX_OK = 0,
  SHMEMX_PE_FAILED = 1, /* A PE has died, has exited without finalizing, or cannot be reached. */
  SHMEMX_TIMED_OUT = 2,
  SHMEMX_INVALID = 3, /* A bad argument, such as an address that is not symmetric. */
  SHMEMX_NO_RESOURCES = 4,
  SHMEMX_STOPPED = 5 /* shmemx_device_stop() has been called. */
};
const char* shmemx_status_string(int status);

/* Puts each PE's `size` bytes into every PE's `all`, in order, as MPI_Allgather does. Returns 0 for success.
 */
typedef int (*shmemx_allgather_t)(const void* mine, void* all, size_t size, void* argument);
/* shmem_init() for a program that has its own way to reach its processes. */
int shmemx_init_with(int pe, int n_pes, shmemx_allgather_t allgather, void* argument);

/* Returns how many PEs are known to have failed, and lists up to `capacity` of them, the earliest first.
 *
 * This acknowledges them all. They then end the job only in a standard call that names one of them, and
 * shmem_barrier_all(), shmem_sync_all(), the allocators and shmem_finalize() go on among the survivors. */
int shmemx_failed_pes(int* pes, int capacity);
/* Collective over the survivors, who agree on who they are. It acknowledges the failures of the others. */
int shmemx_team_survivors(shmem_team_t* team);

/* Each shmemx_try_ routine is the standard one with a status. shmemx_routines.h has them for puts, gets and
 * atomics, where a fetched value comes through the first pointer and is valid only with SHMEMX_OK. */

/* Reports a failure of any operation on the context since its last quiet. */
int shmemx_try_quiet(shmem_ctx_t ctx);
int shmemx_try_fence(shmem_ctx_t ctx);
/* Fails for as long as a failure is known and not acknowledged. */
int shmemx_try_barrier_all(void);

#define SHMEMX_ANY_PE (-1)
#define SHMEMX_FOREVER UINT64_MAX
/* Fails if `pe` does or, for SHMEMX_ANY_PE, at a failure that is not acknowledged. `value` may be null. */
int shmemx_try_signal_wait_until(uint64_t* value, uint64_t* sig_addr, int cmp, uint64_t cmp_value, int pe,
                                 uint64_t nanoseconds);

/* What a kernel passes to the calls of shmemx_device.hpp. */
typedef struct shmemx_device* shmemx_device_t;
enum {
  SHMEMX_DEVICE_CUDA = 0,        /* The calling thread's current CUDA context. */
  SHMEMX_DEVICE_HOST_THREADS = 1 /* Threads of the host in place of a GPU's, for testing without one. */
};
/* Collective, and once for each shmem_init(). Makes a symmetric heap on the device, and starts a proxy
 * thread. */
int shmemx_device_init(int kind, size_t heap_size, shmemx_device_t* device);
/* As shmem_calloc() and shmem_free(), on that heap. */
void* shmemx_device_malloc(size_t size);
void shmemx_device_free(void* memory);
/* Waits for the calls that kernels have made. Returns the status of one that has failed, or else SHMEMX_OK.
 */
int shmemx_device_error(void);
/* Lets a kernel's quiet succeed again after a failure. No kernel may be in a call meanwhile. */
void shmemx_device_clear_error(void);
/* Makes every wait of a kernel's, and every call that needs the proxy, return SHMEMX_STOPPED from now on. */
void shmemx_device_stop(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#include "shmemx_routines.h"

#endif

// An ordinary MPI program that uses each kind of one-sided operation, under fences and under locks, and
// checks the results. It knows nothing of Sennit: the launcher chooses the transport.
//
//   mpicc -O2 windows.c -o windows && mpiexec -n 2 ./windows

#include <inttypes.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum { kWords = 1 << 17, kSums = 16, kRounds = 20 };

// What each rank exposes.
static struct Exposed {
  int64_t words[kWords];
  int64_t sums[kSums];
  int64_t next_ticket;
  int64_t swapped;
  int64_t guarded;
} exposed;
#define AT(field) ((MPI_Aint)offsetof(struct Exposed, field))

static int rank;
static int ranks;
static MPI_Win window;
static int64_t buffer[kWords];

static void expect(const char* what, int64_t found, int64_t wanted) {
  if (found == wanted) return;
  fprintf(stderr, "windows: rank %d found %" PRId64 " instead of %" PRId64 " after %s\n", rank, found, wanted,
          what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// It differs for each writer, length and place, so that stale or misplaced data cannot pass.
static int64_t pattern(int writer, int count, int index) {
  return ((int64_t)writer << 48) + ((int64_t)count << 24) + index;
}

// Each rank writes to the next one, and reads back from it.
static void put_and_get(int count) {
  const int next = (rank + 1) % ranks;
  const int previous = (rank + ranks - 1) % ranks;
  for (int i = 0; i < count; ++i) buffer[i] = pattern(rank, count, i);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  MPI_Put(buffer, count, MPI_INT64_T, next, AT(words), count, MPI_INT64_T, window);
  MPI_Win_fence(0, window);
  for (int i = 0; i < count; ++i) {
    expect("a put", exposed.words[i], pattern(previous, count, i));
    buffer[i] = 0;
  }
  MPI_Get(buffer, count, MPI_INT64_T, next, AT(words), count, MPI_INT64_T, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  for (int i = 0; i < count; ++i) expect("a get", buffer[i], pattern(rank, count, i));
}

// Each rank adds to every rank's sums.
static void accumulate(void) {
  for (int i = 0; i < kSums; ++i) buffer[i] = (int64_t)(rank + 1) * (i + 1);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  for (int target = 0; target < ranks; ++target) {
    MPI_Accumulate(buffer, kSums, MPI_INT64_T, target, AT(sums), kSums, MPI_INT64_T, MPI_SUM, window);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  const int64_t weights = (int64_t)ranks * (ranks + 1) / 2;
  for (int i = 0; i < kSums; ++i) expect("an accumulate", exposed.sums[i], weights * (i + 1));
}

// Three ways to take the next number from a counter at rank 0.
typedef int64_t Take(void);

static int64_t take_by_fetch_and_op(void) {
  const int64_t one = 1;
  int64_t taken = -1;
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Fetch_and_op(&one, &taken, MPI_INT64_T, 0, AT(next_ticket), MPI_SUM, window);
  MPI_Win_unlock(0, window);
  return taken;
}

static int64_t take_by_compare_and_swap(void) {
  int64_t guess = 0;
  int64_t found = 0;
  MPI_Win_lock_all(0, window);
  do {
    guess = found;
    const int64_t next = guess + 1;
    MPI_Compare_and_swap(&next, &guess, &found, MPI_INT64_T, 0, AT(swapped), window);
    MPI_Win_flush(0, window);
  } while (found != guess);
  MPI_Win_unlock_all(window);
  return found;
}

static int64_t take_under_lock(void) {
  int64_t taken = -1;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Get(&taken, 1, MPI_INT64_T, 0, AT(guarded), 1, MPI_INT64_T, window);
  MPI_Win_flush(0, window);
  const int64_t next = taken + 1;
  MPI_Put(&next, 1, MPI_INT64_T, 0, AT(guarded), 1, MPI_INT64_T, window);
  MPI_Win_unlock(0, window);
  return taken;
}

// Every number must have gone to exactly one rank. Rank 0 takes none, because Open MPI 4.1.4 crashes in a
// compare-and-swap on the caller's own window.
static void compete(const char* what, Take* take) {
  const int total = (ranks - 1) * kRounds;
  for (int i = 0; i < total; ++i) buffer[i] = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  for (int round = 0; rank != 0 && round < kRounds; ++round) {
    const int64_t taken = take();
    if (taken >= 0 && taken < total) ++buffer[taken];
  }
  MPI_Allreduce(MPI_IN_PLACE, buffer, total, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < total; ++i) expect(what, buffer[i], 1);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks < 2 || ranks > kWords / kRounds || argc > 1) {
    if (rank == 0) fprintf(stderr, "usage: mpiexec -n 2_TO_%d windows\n", kWords / kRounds);
    MPI_Finalize();
    return 2;
  }

  // Not MPI_Win_allocate, whose memory neighbours would share without any transport.
  MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (int count = 2; count <= kWords; count *= 16) put_and_get(count);
  accumulate();
  compete("counting the takers of a number by fetch-and-op", take_by_fetch_and_op);
  compete("counting the takers of a number by compare-and-swap", take_by_compare_and_swap);
  compete("counting the takers of a number under a lock", take_under_lock);
  MPI_Win_free(&window);

  // A rank that finds a wrong value aborts, and so never reaches this barrier.
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("all checks passed on %d ranks\n", ranks);
  MPI_Finalize();
  return 0;
}

// An ordinary MPI program that measures latency, message rate, bandwidth and allreduce time, and
// checks what it receives. It knows nothing of Sennit: the launcher chooses the transport.
//
//   mpicc -O2 exchange.c -o exchange && mpiexec -n 2 ./exchange [SECONDS_PER_MEASUREMENT]
//
// Ranks 0 and 1 do the point-to-point measurements. All ranks join the first check and the allreduce.

#include <inttypes.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  kSmallWindow = 64,
  kLargeWindow = 8,
  kLargeWords = (1 << 20) / sizeof(uint64_t),
  kWordsPerPage = 4096 / sizeof(uint64_t),
  kDataTag = 1,
  kReplyTag = 2,
};

static int rank;
static int ranks;
static uint64_t buffer[kLargeWindow * kLargeWords];

static void expect(const char* what, uint64_t received, uint64_t wanted) {
  if (received == wanted) return;
  fprintf(stderr, "exchange: rank %d received %" PRIu64 " instead of %" PRIu64 " in the %s\n", rank, received,
          wanted, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void send_word(uint64_t word, int to, int tag) {
  MPI_Send(&word, 1, MPI_UINT64_T, to, tag, MPI_COMM_WORLD);
}

static uint64_t receive_word(int from, int tag) {
  uint64_t word = 0;
  MPI_Recv(&word, 1, MPI_UINT64_T, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return word;
}

// A step's contents depend on its number, so that a stale or reordered message cannot pass.
typedef void Step(uint64_t number);

static void ping_pong(uint64_t number) {
  if (rank == 0) {
    send_word(number, 1, kDataTag);
    expect("pong", receive_word(1, kReplyTag), ~number);
  } else {
    expect("ping", receive_word(0, kDataTag), number);
    send_word(~number, 0, kReplyTag);
  }
}

// Rank 0 sends `window` messages at once, and rank 1 replies when it has checked them. Only every
// `stride`th word is written and checked, to keep the checking from being what is measured.
static void stream(uint64_t number, int window, int words, int stride) {
  const int total = window * words;
  const uint64_t first = number * total;
  MPI_Request requests[kSmallWindow];
  MPI_Status statuses[kSmallWindow];
  if (rank == 0) {
    for (int i = 0; i < total; i += stride) buffer[i] = first + i;
    for (int i = 0; i < window; ++i) {
      MPI_Isend(buffer + i * words, words, MPI_UINT64_T, 1, kDataTag, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(window, requests, statuses);
    expect("stream's reply", receive_word(1, kReplyTag), number);
  } else {
    for (int i = 0; i < window; ++i) {
      MPI_Irecv(buffer + i * words, words, MPI_UINT64_T, 0, kDataTag, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(window, requests, statuses);
    for (int i = 0; i < total; i += stride) expect("stream", buffer[i], first + i);
    send_word(number, 0, kReplyTag);
  }
}

static void stream_small(uint64_t number) { stream(number, kSmallWindow, 1, 1); }

static void stream_large(uint64_t number) { stream(number, kLargeWindow, kLargeWords, kWordsPerPage); }

static void allreduce(uint64_t number) {
  const uint64_t mine = number * (rank + 1);
  uint64_t sum = 0;
  MPI_Allreduce(&mine, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  expect("allreduce", sum, number * ranks * (ranks + 1) / 2);
}

// Passes messages of 8 B to 1 MiB to the rank at every distance and checks each word of them.
static void check_all_pairs(void) {
  uint64_t* const out = buffer;
  uint64_t* const in = buffer + kLargeWords;
  for (int distance = 1; distance < ranks; ++distance) {
    const int to = (rank + distance) % ranks;
    const int from = (rank + ranks - distance) % ranks;
    for (int words = 1; words <= kLargeWords; words *= 2) {
      for (int i = 0; i < words; ++i) out[i] = (uint64_t)(words + i) * ranks + rank;
      MPI_Sendrecv(out, words, MPI_UINT64_T, to, kDataTag, in, words, MPI_UINT64_T, from, kDataTag,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      for (int i = 0; i < words; ++i) expect("first check", in[i], (uint64_t)(words + i) * ranks + from);
    }
  }
}

// Doubles the batch until one lasts long enough. The shorter batches serve as the warm-up, and a
// slow transport or a crowded machine takes no longer than a fast one.
static double seconds_per_step(Step* step, MPI_Comm group, double long_enough) {
  uint64_t number = 1;
  step(number++);
  for (uint64_t batch = 1;; batch *= 2) {
    MPI_Barrier(group);
    const double start = MPI_Wtime();
    for (uint64_t i = 0; i < batch; ++i) step(number++);
    double elapsed = MPI_Wtime() - start;
    MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, group);
    if (elapsed >= long_enough) return elapsed / (double)batch;
  }
}

static void report(const char* name, double value, const char* unit) {
  if (rank == 0) printf("%-10s %10.3f %s\n", name, value, unit);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  char* rest = "";
  const double seconds = argc > 1 ? strtod(argv[1], &rest) : 0.2;
  if (ranks < 2 || argc > 2 || *rest != '\0' || !(seconds > 0 && seconds <= 3600)) {
    if (rank == 0) fprintf(stderr, "usage: mpiexec -n 2_OR_MORE exchange [SECONDS_PER_MEASUREMENT]\n");
    MPI_Finalize();
    return 2;
  }

  check_all_pairs();

  MPI_Comm pair;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
  if (pair != MPI_COMM_NULL) {
    report("latency", seconds_per_step(ping_pong, pair, seconds) / 2 * 1e6, "us, 8 B one way");
    report("rate", kSmallWindow / seconds_per_step(stream_small, pair, seconds) / 1e6, "M messages/s, 8 B");
    report("bandwidth", sizeof buffer / seconds_per_step(stream_large, pair, seconds) / 1e9, "GB/s, 1 MiB");
    MPI_Comm_free(&pair);
  }
  report("allreduce", seconds_per_step(allreduce, MPI_COMM_WORLD, seconds) * 1e6, "us, 8 B");

  // A rank that finds a wrong value aborts, and so never reaches this barrier.
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("all checks passed on %d ranks\n", ranks);
  MPI_Finalize();
  return 0;
}

/* usage: patterns NAME [SECONDS]
 *
 * Ways of using MPI that finish on stock transports, and that lean on buffering, on closing and on exit. The
 * last rank prints the verdict, as it is the one that receives. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { short_ints = 64, short_count = 10000, long_ints = 10000, long_count = 24 };
enum { data_tag, token_tag };

static int rank, ranks;
static unsigned busy_seconds;

static void require(int holds, const char* what) {
  if (holds) return;
  (void)fprintf(stderr, "rank %d: %s is wrong\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 99);
}

static void send_shorts(int to) {
  for (int number = 0; number < short_count; ++number) {
    const int message[short_ints] = {[0] = number, [short_ints - 1] = rank};
    MPI_Send(message, short_ints, MPI_INT, to, data_tag, MPI_COMM_WORLD);
  }
}

static void receive_shorts(int from) {
  for (int number = 0; number < short_count; ++number) {
    int message[short_ints];
    MPI_Recv(message, short_ints, MPI_INT, from, data_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    require(message[0] == number && message[short_ints - 1] == from, "a short message");
  }
}

/* Nothing ever waits for these. Their lengths go up from a few bytes to 40 KB. */
static int length_of(int number) { return 1 + number * (long_ints - 1) / (long_count - 1); }

static void send_and_forget(int to) {
  static int messages[long_count][long_ints];
  for (int number = 0; number < long_count; ++number) {
    MPI_Request request;
    for (int i = 0; i < length_of(number); ++i) messages[number][i] = number + i;
    MPI_Isend(messages[number], length_of(number), MPI_INT, to, data_tag, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  }
}

static void send_token(int to) { MPI_Send(NULL, 0, MPI_INT, to, token_tag, MPI_COMM_WORLD); }
static void await_token(int from) {
  MPI_Recv(NULL, 0, MPI_INT, from, token_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Around a ring, every rank sends 2.5 MB before it receives any. */
static void send_first(void) {
  send_shorts((rank + 1) % ranks);
  receive_shorts((rank + ranks - 1) % ranks);
}

/* Rank 2 takes nothing of rank 0's until it has heard, through rank 1, that all has been sent. */
static void chain(void) {
  if (rank == 0) send_shorts(2);
  if (rank > 0) await_token(rank - 1);
  if (rank < 2) send_token(rank + 1);
  if (rank == 2) receive_shorts(0);
}

static void busy_receiver(void) {
  static int message[long_ints];
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    send_and_forget(1);
    return;
  }
  sleep(busy_seconds);
  for (int number = 0; number < long_count; ++number) {
    MPI_Recv(message, length_of(number), MPI_INT, 0, data_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < length_of(number); ++i) require(message[i] == number + i, "a forgotten message");
  }
}

/* The token is behind 100,000 long messages that have no receive yet. */
static void many_isends(void) {
  enum { count = 100000, at_once = 20 };
  static int messages[at_once][long_ints];
  static MPI_Request requests[count];
  if (rank == 0) {
    messages[0][long_ints - 1] = 1;
    for (int i = 0; i < count; ++i)
      MPI_Isend(messages[0], long_ints, MPI_INT, 1, data_tag, MPI_COMM_WORLD, &requests[i]);
    send_token(1);
    for (int i = 0; i < count; ++i) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    return;
  }
  await_token(0);
  for (int first = 0; first < count; first += at_once) {
    for (int i = 0; i < at_once; ++i) {
      messages[i][long_ints - 1] = 0;
      MPI_Irecv(messages[i], long_ints, MPI_INT, 0, data_tag, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < at_once; ++i) {
      MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
      require(messages[i][long_ints - 1] == 1, "a long message");
    }
  }
}

/* Rank 1 is in MPI_Finalize while these come. */
static void never_received(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) return;
  usleep(200000);
  send_and_forget(1);
}

/* Rank 0 is about to leave with sends outstanding. Of the others, one waits for it and one makes no calls. */
static void prepare_to_leave(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) await_token(0);
  if (rank == 2) pause();
  require(rank == 0, "the end of a wait that nothing answers");
  send_and_forget(1);
  send_and_forget(2);
  (void)puts("rank 0 leaves");
  (void)fflush(stdout);
  /* MPICH's launcher drops what it has not read when a job fails. */
  usleep(200000);
}

static void abort_7(void) {
  prepare_to_leave();
  MPI_Abort(MPI_COMM_WORLD, 7);
}

static void exit_1(void) {
  prepare_to_leave();
  exit(1);
}

static void exit_0(void) {
  prepare_to_leave();
  exit(0);
}

static void report(void) {
  if (rank == ranks - 1) printf("all checks passed on %d ranks\n", ranks);
  (void)fflush(stdout);
}

// As the destructor of a global object does, which was made before MPI_Init. Hydra may end a rank that has
// finalized so late as soon as another exits, on any provider, so the report comes first.
static void finish_at_exit(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  report();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

static void late(void) { exit(0); }

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } patterns[] = {{"send_first", send_first},
                  {"chain", chain},
                  {"busy_receiver", busy_receiver},
                  {"many_isends", many_isends},
                  {"never_received", never_received},
                  {"late", late},
                  {"abort_7", abort_7},
                  {"exit_1", exit_1},
                  {"exit_0", exit_0}};
  if (argc > 2) busy_seconds = (unsigned)strtoul(argv[2], NULL, 10);
  for (size_t i = 0; argc > 1 && i < sizeof patterns / sizeof *patterns; ++i) {
    if (strcmp(argv[1], patterns[i].name) != 0) continue;
    if (patterns[i].run == late && atexit(finish_at_exit) != 0) return 2;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    patterns[i].run();
    MPI_Finalize();
    report();
    return 0;
  }
  (void)fputs("usage: patterns NAME [SECONDS]\n", stderr);
  return 2;
}

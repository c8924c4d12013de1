/* usage: components [threads|spawn]
 *
 * What Sennit's components for Open MPI do for themselves: send modes, probes, derived types, collectives and
 * windows. */

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds) check(holds, #holds, __LINE__)
#define WORLD MPI_COMM_WORLD

enum { long_count = 300000 };
static int rank, ranks, next, previous;
static int out[long_count], in[long_count];

static void check(int holds, const char* what, int line) {
  if (holds) return;
  (void)fprintf(stderr, "rank %d, line %d: %s does not hold\n", rank, line, what);
  MPI_Abort(WORLD, 99);
}

static int value(int of, int index) { return of * 1000003 + index; }

static void fill(void) {
  for (int i = 0; i < long_count; ++i) out[i] = value(rank, i), in[i] = -1;
}

static void send_modes(void) {
  static char attached[sizeof out + MPI_BSEND_OVERHEAD];
  for (int count = 0; count <= long_count; count = count * 66 + 1) {
    MPI_Request request;
    MPI_Status status;
    int over = 0;
    fill();
    MPI_Issend(out, count, MPI_INT, next, 1, WORLD, &request);
    for (int i = 0; i < 1000 && !over; ++i) MPI_Test(&request, &over, MPI_STATUS_IGNORE);
    CHECK(!over);
    MPI_Barrier(WORLD);
    MPI_Recv(in, long_count, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_count(&status, MPI_INT, &over);
    CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 1 && over == count && in[count] == -1);

    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(out, count, MPI_INT, next, 2, WORLD);
    memset(out, 0, sizeof out);
    MPI_Message message;
    MPI_Mprobe(previous, 2, WORLD, &message, &status);
    MPI_Iprobe(previous, 2, WORLD, &over, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(!over && (count == 0 || in[count - 1] == value(previous, count - 1)));
    MPI_Buffer_detach(&(void*){NULL}, &over);
  }
}

static void requests(void) {
  MPI_Comm comm;
  MPI_Request pair[2];
  MPI_Status status;
  int flag = 0;
  fill();
  MPI_Comm_dup(WORLD, &comm);
  MPI_Recv_init(in, 2, MPI_INT, previous, 3, comm, &pair[0]);
  MPI_Send_init(out, 2, MPI_INT, next, 3, comm, &pair[1]);
  MPI_Start(&pair[0]);
  MPI_Cancel(&pair[0]);
  MPI_Wait(&pair[0], &status);
  MPI_Test_cancelled(&status, &flag);
  CHECK(flag);
  MPI_Barrier(comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Error_class(
      MPI_Sendrecv(out, 2, MPI_INT, next, 4, in, 1, MPI_INT, previous, 4, comm, MPI_STATUS_IGNORE), &flag);
  CHECK(flag == MPI_ERR_TRUNCATE);
  MPI_Comm_free(&comm);
  for (out[1] = 0; out[1] < 3; ++out[1]) {
    MPI_Startall(2, pair);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    CHECK(in[0] == value(previous, 0) && in[1] == out[1]);
  }
  MPI_Request_free(&pair[0]);
  MPI_Request_free(&pair[1]);

  /* Like Open MPI's own, a send is never cancelled. */
  MPI_Isend(out, long_count, MPI_INT, next, 5, WORLD, &pair[0]);
  MPI_Cancel(&pair[0]);
  MPI_Recv(in, long_count, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&pair[0], &status);
  MPI_Test_cancelled(&status, &flag);
  CHECK(!flag);
}

enum { shape_count = 6 };

/* Each has 12 ints, and fits 40. The last is not of ints alone, so that its elements cross the parts of a
 * message. */
static MPI_Datatype shape(int which) {
  MPI_Datatype made = MPI_DATATYPE_NULL;
  MPI_Datatype part = MPI_DATATYPE_NULL;
  if (which == 0) MPI_Type_contiguous(12, MPI_INT, &part);
  if (which == 1) MPI_Type_vector(12, 1, 3, MPI_INT, &part);
  if (which == 2) MPI_Type_vector(4, 3, 10, MPI_INT, &part);
  if (which == 3) MPI_Type_indexed(3, (int[]){5, 1, 6}, (int[]){20, 0, 7}, MPI_INT, &part);
  if (which == 4)
    MPI_Type_create_subarray(2, (int[]){5, 8}, (int[]){3, 4}, (int[]){1, 2}, MPI_ORDER_C, MPI_INT, &part);
  if (which == 5)
    MPI_Type_create_struct(3, (int[]){3, 5, 5}, (MPI_Aint[]){1, 16, 100},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_CHAR}, &part);
  MPI_Type_create_resized(part, 0, 40 * sizeof(int), &made);
  MPI_Type_free(&part);
  MPI_Type_commit(&made);
  return made;
}

/* Does with MPI_Pack and MPI_Unpack what a message from `sender` must do to `in`. */
static void check_transfer(int sender, int count, MPI_Datatype sent, MPI_Datatype received) {
  static int theirs[long_count], packed[long_count], expected[long_count];
  for (int i = 0; i < long_count; ++i) theirs[i] = value(sender, i), expected[i] = -1;
  MPI_Pack(theirs, count, sent, packed, sizeof packed, &(int){0}, WORLD);
  MPI_Unpack(packed, sizeof packed, &(int){0}, expected, count, received, WORLD);
  CHECK(memcmp(in, expected, sizeof in) == 0);
}

static void derived_types(void) {
  for (int each = 0; each < 2 * shape_count * 2; ++each) {
    const int count = each % 2 == 0 ? 1 : long_count / 40;
    const int which = each / 4;
    MPI_Datatype sent = shape(which);
    MPI_Datatype received = shape(which < 5 ? (which + each / 2 % 2 * 2) % 5 : 5);
    fill();
    MPI_Sendrecv(out, count, sent, next, 6, in, count, received, previous, 6, WORLD, MPI_STATUS_IGNORE);
    check_transfer(previous, count, sent, received);
    fill();
    MPI_Bcast(rank == 1 ? out : in, count, rank == 1 ? sent : received, 1, WORLD);
    if (rank != 1) check_transfer(1, count, sent, received);

    MPI_Win window;
    fill();
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, count / 20 + 1, sent, next, 0, count / 20 + 1, received, window);
    MPI_Win_fence(0, window);
    check_transfer(previous, count / 20 + 1, sent, received);
    MPI_Win_free(&window);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
  }
}

static void keep_first(void* from, void* into, int* count, MPI_Datatype* type) {
  (void)type;
  memcpy(into, from, (size_t)*count * sizeof(int));
}

static void collectives(void) {
  const int sum_of_ranks = value(ranks * (ranks - 1) / 2, 0);
  for (int count = 1; count <= long_count / ranks; count *= 230) {
    const int last = count - 1;
    fill();
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD);
    CHECK(in[last] == sum_of_ranks + ranks * last && in[count] == -1);
    MPI_Reduce(rank == 1 ? MPI_IN_PLACE : in, in, count, MPI_INT, MPI_MAX, 1, WORLD);
    CHECK(in[last] == sum_of_ranks + ranks * last);
    MPI_Reduce_scatter_block(out, in, count, MPI_INT, MPI_MIN, WORLD);
    CHECK(in[last] == rank * count + last);
    MPI_Scan(out, in, count, MPI_INT, MPI_MAX, WORLD);
    CHECK(in[last] == out[last]);
    MPI_Exscan(out, in, count, MPI_INT, MPI_MAX, WORLD);
    CHECK(rank == 0 || in[last] == value(previous, last));
    MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, WORLD);
    CHECK(in[next * count + last] == value(next, last));
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, count, MPI_INT, WORLD);
    CHECK(out[next * count + last] == value(next, rank * count + last));
  }
  MPI_Op first;
  MPI_Op_create(keep_first, 0, &first);
  MPI_Allreduce(&next, in, 1, MPI_INT, first, WORLD);
  MPI_Op_free(&first);
  CHECK(in[0] == 1);
}

/* Each rank adds to a counter at rank 0 in ways that only the locks make safe, and finds the greatest rank.
 */
static void locks(MPI_Win window, MPI_Aint at, const int* own) {
  enum { rounds = 20 };
  const int one = 1;
  for (int i = 0; i < rounds; ++i) {
    int seen = 0;
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Rget(&seen, 1, MPI_INT, 0, at, 1, MPI_INT, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    ++seen;
    MPI_Put(&seen, 1, MPI_INT, 0, at, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    i % 2 == 0 ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Fetch_and_op(&one, &seen, MPI_INT, 0, at, MPI_SUM, window);
    const int pair[] = {rank * rounds + i, rank};
    MPI_Accumulate(pair, 1, MPI_2INT, 0, at + 8, 1, MPI_2INT, MPI_MAXLOC, window);
    i % 2 == 0 ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window);
  }
  MPI_Barrier(WORLD);
  CHECK(rank != 0 || (own[0] == 2 * rounds * ranks && own[3] == ranks - 1));
}

static void windows(void) {
  for (int flavor = 0; flavor < 3; ++flavor) {
    int* own = in;
    MPI_Aint at = 0;
    MPI_Win window;
    if (flavor == 0) MPI_Win_create(own, 32, 1, MPI_INFO_NULL, WORLD, &window);
    if (flavor == 1) MPI_Win_allocate(32, 1, MPI_INFO_NULL, WORLD, &own, &window);
    if (flavor == 2) {
      MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
      MPI_Win_attach(window, own, 32);
      MPI_Get_address(own, &at);
    }
    memset(own, 0, 32);
    MPI_Bcast(&at, 1, MPI_AINT, 0, WORLD);
    locks(window, at, own);

    MPI_Group all, first;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){0}, &first);
    if (rank == 0) MPI_Win_post(all, 0, window);
    MPI_Win_start(first, 0, window);
    int old = 0;
    MPI_Compare_and_swap(&next, &(int){0}, &old, MPI_INT, 0, at + 16, window);
    MPI_Win_complete(window);
    if (rank == 0) MPI_Win_wait(window);
    CHECK(rank != 0 || own[4] != 0);

    /* Rank 0 makes no call at all while it waits. */
    MPI_Barrier(WORLD);
    if (rank == 1) {
      MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
      MPI_Put(&rank, 1, MPI_INT, 0, at + 20, 1, MPI_INT, window);
      MPI_Win_unlock(0, window);
    }
    while (rank == 0 && *(volatile int*)&own[5] == 0) usleep(1000);
    MPI_Win_free(&window);
    MPI_Group_free(&all);
    MPI_Group_free(&first);
  }
}

static void* converse(void* comm) {
  for (int round = 0; round < 100; ++round) {
    int words[3000] = {[2999] = round};
    MPI_Sendrecv_replace(words, 3000, MPI_INT, next, round, previous, MPI_ANY_TAG, *(MPI_Comm*)comm,
                         MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &words[2999], 1, MPI_INT, MPI_SUM, *(MPI_Comm*)comm);
    CHECK(words[2999] == round * ranks);
  }
  return NULL;
}

static void threads(void) {
  MPI_Comm comms[3];
  pthread_t started[3];
  for (int i = 0; i < 3; ++i) {
    MPI_Comm_dup(WORLD, &comms[i]);
    CHECK(pthread_create(&started[i], NULL, converse, &comms[i]) == 0);
  }
  for (int i = 0; i < 3; ++i) pthread_join(started[i], NULL);
}

/* Returns whether this is a child. */
static int spawn(char* program) {
  MPI_Comm others, all;
  MPI_Comm_get_parent(&others);
  const int child = others != MPI_COMM_NULL;
  if (!child)
    MPI_Comm_spawn(program, (char*[]){"spawn", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &others,
                   MPI_ERRCODES_IGNORE);
  MPI_Intercomm_merge(others, child, &all);
  int children = 0;
  MPI_Allreduce(&child, &children, 1, MPI_INT, MPI_SUM, all);
  CHECK(children == 1);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&others);
  return child;
}

// The next communicator gets the same context.
static void leftovers(void) {
  for (int round = 0; round < 2; ++round) {
    MPI_Comm comm;
    int found = 0;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Barrier(WORLD);
    MPI_Send(&round, 1, MPI_INT, next, 0, comm);
    MPI_Probe(previous, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
  }
}

// Rank 0 only polls its window, which is set after a collective that needs its progress.
static void polled_window(void) {
  int flag = 0;
  int seen = 0;
  const int one = 1;
  MPI_Win window;
  MPI_Request request;
  MPI_Win_create(&flag, sizeof flag, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_lock_all(0, window);
  CHECK(MPI_Win_flush(MPI_PROC_NULL, window) == MPI_SUCCESS);
  int own = -1;
  MPI_Fetch_and_op(NULL, &own, MPI_INT, rank, 0, MPI_NO_OP, window);
  CHECK(own == 0);
  MPI_Ibarrier(WORLD, &request);
  while (rank == 0 && seen < ranks - 1) {
    MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, 0, MPI_NO_OP, window);
    MPI_Win_flush(0, window);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank != 0) MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  const char* part = argc > 1 ? argv[1] : "";
  const int wanted = strcmp(part, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int given = 0;
  int child = 0;
  MPI_Init_thread(NULL, NULL, wanted, &given);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  CHECK(given >= wanted);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;
  if (strcmp(part, "spawn") == 0) {
    child = spawn(argv[0]);
  } else {
    if (wanted == MPI_THREAD_MULTIPLE) threads();
    send_modes();
    requests();
    derived_types();
    collectives();
    leftovers();
    windows();
    polled_window();
  }
  MPI_Finalize();
  if (rank == 0 && !child) printf("all checks passed on %d ranks\n", ranks);
  return 0;
}

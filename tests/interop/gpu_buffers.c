/* Whatever Sennit's components for Open MPI do must leave the same bytes in GPU memory as in the host's. Each
 * case is run with the buffers on the host, on a GPU, and on a GPU at every other rank. */

#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define CHECK(holds) check(holds, #holds, __LINE__)
#define WORLD MPI_COMM_WORLD

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxPushCurrent_v2(void* context);
int cuMemAlloc_v2(void** memory, size_t size);
int cuMemcpy(void* to, const void* from, size_t size);

enum { long_count = 200000 };

struct buffers {
  int out[long_count];
  int in[long_count];
};

static int rank, ranks, next, previous;
static const char* running = "main";

static void check(int holds, const char* what, int line) {
  if (holds) return;
  (void)fprintf(stderr, "rank %d, %s, line %d: %s does not hold\n", rank, running, line, what);
  MPI_Abort(WORLD, 99);
}

/* The cases. Each moves `count` items of `type`, which are ints. */

#define CASE(name) static void name(int* out, int* in, int count, MPI_Datatype type)

CASE(exchange) {
  MPI_Sendrecv(out, count, type, next, 0, in, count, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
}

CASE(send_to_self) {
  MPI_Sendrecv(out, count, type, rank, 0, in, count, type, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

CASE(buffered_and_claimed) {
  static char attached[sizeof(struct buffers)];
  MPI_Message message;
  MPI_Buffer_attach(attached, sizeof attached);
  MPI_Bsend(out, count / 2, type, next, 0, WORLD);
  MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(in, count, type, &message, MPI_STATUS_IGNORE);
  MPI_Buffer_detach(&(void*){NULL}, &count);
}

CASE(persistent) {
  MPI_Request pair[2];
  MPI_Recv_init(in, count, type, previous, 0, WORLD, &pair[0]);
  MPI_Ssend_init(out, count, type, next, 0, WORLD, &pair[1]);
  for (int round = 0; round < 2; ++round) {
    MPI_Startall(2, pair);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&pair[0]);
  MPI_Request_free(&pair[1]);
}

CASE(broadcast) { MPI_Bcast(rank == 1 ? out : in, count, type, 1, WORLD); }

CASE(trade) {
  MPI_Alltoall(MPI_IN_PLACE, 0, type, out, count / ranks, type, WORLD);
  MPI_Allgather(out, count / ranks, type, in, count / ranks, type, WORLD);
}

CASE(put_and_get) {
  MPI_Win window;
  MPI_Win_create(in, long_count * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, count, type, next, 0, count, type, window);
  MPI_Win_fence(0, window);
  MPI_Accumulate(out, count, type, rank, 0, count, type, MPI_SUM, window);
  MPI_Win_fence(0, window);
  MPI_Get(out, count, type, next, 0, count, type, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

/* Within a host, Open MPI has a component of its own for these. */
CASE(allocated_window) {
  MPI_Comm host;
  MPI_Win window;
  int* memory = NULL;
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Win_allocate(long_count * sizeof *in, sizeof *in, MPI_INFO_NULL, host, &memory, &window);
  int place = 0;
  MPI_Comm_rank(host, &place);
  MPI_Win_fence(0, window);
  MPI_Put(out, count, type, place, 0, count, type, window);
  MPI_Win_fence(0, window);
  MPI_Get(in, count, type, 0, 0, count, type, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Comm_free(&host);
}

/* These take only predefined types. */

CASE(all_reduce) {
  MPI_Allreduce(out, in, count, type, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, out, count, type, MPI_MAX, WORLD);
}

CASE(reduce) {
  MPI_Reduce(out, in, count, type, MPI_SUM, 1, WORLD);
  MPI_Reduce(rank == 0 ? MPI_IN_PLACE : out, rank == 0 ? out : NULL, count, type, MPI_SUM, 0, WORLD);
}

CASE(reduce_scatter) {
  MPI_Reduce_scatter_block(out, in, count / ranks, type, MPI_SUM, WORLD);
  MPI_Reduce_scatter_block(MPI_IN_PLACE, out, count / ranks, type, MPI_MAX, WORLD);
}

CASE(scan) {
  MPI_Exscan(out, in, count, type, MPI_SUM, WORLD);
  MPI_Scan(MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD);
}

/* Open MPI's own components do these, on copies. The pairs have a gap. */
CASE(reduce_pairs) {
  (void)type;
  MPI_Reduce_scatter_block(MPI_IN_PLACE, out, count / 2 / ranks, MPI_2INT, MPI_MAXLOC, WORLD);
  MPI_Reduce(out, in, count / 4, MPI_SHORT_INT, MPI_MINLOC, 1, WORLD);
}

CASE(alone) {
  MPI_Allreduce(out, in, count, type, MPI_SUM, MPI_COMM_SELF);
  MPI_Alltoall(in + 1, count / 2, type, out, count / 2, type, MPI_COMM_SELF);
}

CASE(fetch) {
  MPI_Win window;
  MPI_Win_create(in, long_count * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Fetch_and_op(out, out + 1, type, next, 0, MPI_SUM, window);
  MPI_Get(out + 2, 1, type, next, 1, 1, type, window);
  MPI_Get_accumulate(out + 8, 2, MPI_2INT, out + 12, 3, MPI_2INT, next, 8, 2, MPI_2INT, MPI_MAXLOC, window);
  MPI_Win_fence(0, window);
  MPI_Compare_and_swap(out + 3, out + 2, out + 4, type, next, 1, window);
  MPI_Get_accumulate(out + 20, count / 3, type, out + 20 + count / 3, count / 3, type, next, 20, count / 3,
                     type, MPI_SUM, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static struct buffers* on_gpu;

static void compare(const char* name, void (*run)(int*, int*, int, MPI_Datatype), int count,
                    MPI_Datatype type) {
  static struct buffers before, expected, seen;
  running = name;
  for (int i = 0; i < long_count; ++i) before.out[i] = rank * 1000003 + i, before.in[i] = -i;
  expected = before;
  run(expected.out, expected.in, count, type);
  for (int step = 1; step <= 2; ++step) {
    struct buffers* used = rank % step == 0 ? on_gpu : &seen;
    seen = before;
    // The copy may still be under way when MPI is called.
    CHECK(used != on_gpu || cuMemcpy(on_gpu, &before, sizeof before) == 0);
    run(used->out, used->in, count, type);
    CHECK(used != on_gpu || cuMemcpy(&seen, on_gpu, sizeof seen) == 0);
    CHECK(memcmp(&seen, &expected, sizeof seen) == 0);
  }
}

#define COMPARE(run, count, type) compare(#run, run, count, type)

static void move_items(MPI_Datatype type, int most) {
  for (int count = 2 * ranks; count <= most; count = count < most ? most : most + 1) {
    COMPARE(exchange, count, type);
    COMPARE(send_to_self, count, type);
    COMPARE(buffered_and_claimed, count, type);
    COMPARE(persistent, count, type);
    COMPARE(broadcast, count, type);
    COMPARE(trade, count, type);
    COMPARE(put_and_get, count < 100 || type == MPI_INT ? count : 100, type);
  }
}

/* Frees `part`, which fits 40 ints. */
static void move_shapes(MPI_Datatype part) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(part, 0, 40 * sizeof(int), &type);
  MPI_Type_commit(&type);
  move_items(type, long_count / 40);
  MPI_Type_free(&type);
  MPI_Type_free(&part);
}

static long most_mebibytes_held(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss >> 10;
}

/* The same 4 MiB, 128 times over, since the mock's memory counts as the process's own. */
static void send_a_long_vector(void) {
  enum { block = 4 << 20, blocks = 128 };
  void* memory = NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  running = "send_a_long_vector";
  CHECK(cuMemAlloc_v2(&memory, block) == 0);
  MPI_Type_create_hvector(blocks, block, 0, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  const long before = most_mebibytes_held();
  if (rank == 0) MPI_Send(memory, 1, type, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(memory, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK(most_mebibytes_held() - before < 64);
  MPI_Type_free(&type);
}

static void attach_to_a_dynamic_window(void) {
  MPI_Win window;
  int error = 0;
  running = "attach_to_a_dynamic_window";
  MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Error_class(MPI_Win_attach(window, on_gpu, sizeof *on_gpu), &error);
  CHECK(error == MPI_ERR_RMA_ATTACH);
  MPI_Win_free(&window);
}

int main(void) {
  void* context = NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;
  CHECK(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0 && cuCtxPushCurrent_v2(context) == 0);
  CHECK(cuMemAlloc_v2((void**)&on_gpu, sizeof *on_gpu) == 0);

  move_items(MPI_INT, long_count);
  MPI_Datatype part = MPI_DATATYPE_NULL;
  MPI_Type_vector(4, 3, 10, MPI_INT, &part);
  move_shapes(part);
  MPI_Type_indexed(3, (int[]){5, 1, 7}, (int[]){20, 2, 7}, MPI_INT, &part);
  move_shapes(part);
  for (int count = 2 * ranks; count < long_count; count += long_count - 100) {
    COMPARE(all_reduce, count, MPI_INT);
    COMPARE(reduce, count, MPI_INT);
    COMPARE(reduce_scatter, count, MPI_INT);
    COMPARE(scan, count, MPI_INT);
    COMPARE(reduce_pairs, count, MPI_INT);
    COMPARE(alone, count, MPI_INT);
    COMPARE(fetch, count, MPI_INT);
    COMPARE(allocated_window, count, MPI_INT);
  }
  send_a_long_vector();
  attach_to_a_dynamic_window();
  MPI_Finalize();
  if (rank == 0) printf("all checks passed on %d ranks\n", ranks);
  return 0;
}

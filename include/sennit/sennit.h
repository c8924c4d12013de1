#ifndef SENNIT_SENNIT_H
#define SENNIT_SENNIT_H

/* The C API. Each call is the C++ call of the same name, whose header has its rules.
 *
 * A struct of options is all zeros by default, and a null pointer stands for that. Leave `reserved` alone.
 * Times are in nanoseconds. A call whose name ends in `v` takes a list of pieces. */

/* NOLINTBEGIN(modernize-*) */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Statuses and the log */

typedef enum sennit_status {
  SENNIT_OK,
  SENNIT_BUSY,
  SENNIT_TRUNCATED,
  SENNIT_CANCELLED,
  SENNIT_NOT_FOUND,
  SENNIT_TIMED_OUT,
  SENNIT_PEER_CLOSED,
  SENNIT_PEER_DIED,
  SENNIT_PEER_UNREACHABLE,
  SENNIT_INVALID_ARGUMENT,
  SENNIT_TOO_LARGE,
  SENNIT_NO_RESOURCES,
  SENNIT_FLOODED,
  SENNIT_PROTOCOL_ERROR,
  SENNIT_CLOSED,
  SENNIT_BAD_KEY,
  SENNIT_ACCESS_DENIED,
  SENNIT_OUT_OF_BOUNDS,
  SENNIT_NO_HANDLER,
  SENNIT_HANDLER_FAILED,
  SENNIT_ABANDONED,
  SENNIT_AFTER_FAILURE,
  SENNIT_MISMATCH,
} sennit_status;

const char* sennit_describe(sennit_status status);
/* Why this thread's latest call that failed did so. It is valid until another fails. */
const char* sennit_last_error(void);

typedef enum sennit_log_level {
  SENNIT_LOG_OFF,
  SENNIT_LOG_ERROR,
  SENNIT_LOG_WARN,
  SENNIT_LOG_INFO,
  SENNIT_LOG_DEBUG,
} sennit_log_level;

void sennit_log(sennit_log_level level, const char* text);
const char* sennit_version(void);

/* Addresses */

/* Its bytes may be sent to other processes as they are. */
typedef struct sennit_address {
  unsigned char bytes[48];
} sennit_address;

/* An address or a location in words, with its NUL. */
typedef struct sennit_text {
  char chars[160];
} sennit_text;

sennit_status sennit_address_parse(const char* text, sennit_address* address);
sennit_status sennit_address_resolve(const char* text, sennit_address* address);
sennit_status sennit_address_to_string(const sennit_address* address, sennit_text* text);
sennit_status sennit_address_location(const sennit_address* address, sennit_text* text);
bool sennit_address_names_port(const sennit_address* address);

typedef struct sennit_address_book sennit_address_book;

sennit_status sennit_address_book_create(sennit_address_book** book);
void sennit_address_book_destroy(sennit_address_book* book);
sennit_status sennit_address_book_add(sennit_address_book* book, const sennit_address* address,
                                      uint32_t* number);
sennit_status sennit_address_book_find(const sennit_address_book* book, const sennit_address* address,
                                       uint32_t* number);
sennit_status sennit_address_book_at(const sennit_address_book* book, uint32_t number,
                                     sennit_address* address);

/* Endpoints */

#define SENNIT_FOREVER INT64_MAX
#define SENNIT_ANY_PEER UINT32_MAX
#define SENNIT_MAX_INJECT_SIZE 4096
#define SENNIT_MAX_SEGMENTS 32
#define SENNIT_MAX_ATOMIC_SIZE 2048
#define SENNIT_MAX_BATCH_RANGES 16777216

typedef struct sennit_endpoint sennit_endpoint;
typedef uint32_t sennit_peer;

typedef struct sennit_setting {
  const char* name;
  const char* value;
} sennit_setting;

typedef struct sennit_endpoint_options {
  const sennit_setting* settings;
  size_t setting_count;
  bool thread_safe;
  bool background_progress;
  bool peer_events;
  bool hold_calls;
  bool keep_receives;
  bool usable_at_exit;
  const char* listen;
  void (*log)(void* state, sennit_log_level level, const char* line,
              size_t length); /* The line has no NUL. */
  void* log_state;
  uint64_t reserved[4];
} sennit_endpoint_options;

typedef struct sennit_unconfirmed {
  sennit_peer peer;
  sennit_status reason;
} sennit_unconfirmed;

sennit_status sennit_open(const sennit_endpoint_options* options, sennit_endpoint** endpoint);
/* Returns how many peers may lack a message, and lists as many as there is room for. A negative timeout
 * stands for SENNIT_CLOSE_TIMEOUT. */
size_t sennit_close(sennit_endpoint* endpoint, int64_t timeout, sennit_unconfirmed* list, size_t room);
void sennit_abort(sennit_endpoint* endpoint);
/* Frees the endpoint, which it closes if need be. */
void sennit_destroy(sennit_endpoint* endpoint);

sennit_address sennit_own_address(const sennit_endpoint* endpoint);
sennit_status sennit_add_peer(sennit_endpoint* endpoint, const sennit_address* address, sennit_peer* peer);
sennit_status sennit_address_of(const sennit_endpoint* endpoint, sennit_peer peer, sennit_address* address);
sennit_text sennit_link_to(const sennit_endpoint* endpoint, sennit_peer peer);

/* Operations and completions */

/* Read it with sennit_counted() if another thread may be making progress. */
typedef struct sennit_counter {
  uint64_t succeeded;
  uint64_t failed;
} sennit_counter;

static inline uint64_t sennit_counted(const sennit_counter* counter) {
  return __atomic_load_n(&counter->succeeded, __ATOMIC_ACQUIRE) +
         __atomic_load_n(&counter->failed, __ATOMIC_ACQUIRE);
}

typedef enum sennit_level {
  SENNIT_LEVEL_REUSABLE,
  SENNIT_LEVEL_ARRIVED,
  SENNIT_LEVEL_DELIVERED,
  SENNIT_LEVEL_MATCHED,
} sennit_level;

enum {
  SENNIT_UNTAGGED = 1, /* The call's tag is not used. */
  SENNIT_HAS_DATA = 2,
  SENNIT_QUIET = 4,
  SENNIT_COPY = 8,
  SENNIT_FENCE = 16,
  SENNIT_UNORDERED = 32,
  SENNIT_BORROW = 64,           /* For a reply. */
  SENNIT_EVEN_IF_MATCHED = 128, /* These two are for sennit_cancel(). */
  SENNIT_ONLY_ONE = 256,
  SENNIT_FAILED = 512, /* For a reply. */
};

typedef struct sennit_remote {
  uint64_t key;
  uint64_t offset;
} sennit_remote;

typedef struct sennit_signal {
  sennit_remote at;
  uint64_t value;
  bool add;
} sennit_signal;

/* For every operation. Each reads what its C++ options have. */
typedef struct sennit_options {
  void* context;
  uint32_t flags;
  sennit_level level; /* For a send. */
  uint64_t data;      /* With SENNIT_HAS_DATA. */
  uint64_t ignore;
  sennit_counter* counter;
  int64_t timeout; /* 0 is for ever. */
  const sennit_signal* signal;
  uint64_t reserved;
} sennit_options;

typedef enum sennit_operation {
  SENNIT_OP_SEND,
  SENNIT_OP_RECEIVE,
  SENNIT_OP_FLUSH,
  SENNIT_OP_WATCH,
  SENNIT_OP_RELEASE,
  SENNIT_OP_PUT,
  SENNIT_OP_GET,
  SENNIT_OP_ATOMIC,
  SENNIT_OP_FETCH_ATOMIC,
  SENNIT_OP_PUT_NOTICE,
  SENNIT_OP_ATOMIC_NOTICE,
  SENNIT_OP_CALL,
  SENNIT_OP_REPLY,
  SENNIT_OP_PEER_JOINED,
  SENNIT_OP_PEER_LEFT,
  SENNIT_OP_COLLECTIVE,
  SENNIT_OP_GET_NOTICE,
} sennit_operation;

typedef struct sennit_completion {
  void* context;
  void* buffer;
  uint64_t size;
  uint64_t cut;
  uint64_t tag;
  uint64_t data;
  sennit_peer peer;
  uint8_t status;    /* A sennit_status. */
  uint8_t operation; /* A sennit_operation. */
  bool tagged;
  bool has_data;
  bool released;
  uint8_t reserved[7];
} sennit_completion;

const char* sennit_name_of(sennit_operation operation);

/* These two return how many completions they have written. */
size_t sennit_poll(sennit_endpoint* endpoint, sennit_completion* completions, size_t room);
size_t sennit_wait(sennit_endpoint* endpoint, sennit_completion* completions, size_t room, int64_t timeout);
sennit_status sennit_wait_counter(sennit_endpoint* endpoint, const sennit_counter* counter, uint64_t total,
                                  int64_t timeout);
void sennit_interrupt(sennit_endpoint* endpoint);
sennit_status sennit_descriptor(sennit_endpoint* endpoint, int* descriptor);
bool sennit_arm(sennit_endpoint* endpoint);

sennit_status sennit_cancel(sennit_endpoint* endpoint, void* context, uint32_t flags);
sennit_status sennit_flush(sennit_endpoint* endpoint, sennit_peer peer, sennit_level level,
                           const sennit_options* options);
sennit_status sennit_watch(sennit_endpoint* endpoint, sennit_peer peer, void* context);

/* Messages */

typedef struct sennit_piece {
  void* data;
  size_t size;
} sennit_piece;

typedef struct sennit_packer {
  size_t size;
  void (*pack)(void* state, size_t offset, void* into, size_t size);
  void* state;
} sennit_packer;

typedef struct sennit_unpacker {
  size_t size;
  void (*unpack)(void* state, size_t offset, const void* from, size_t size);
  void* state;
} sennit_unpacker;

typedef struct sennit_envelope {
  sennit_peer peer;
  bool has_data;
  uint64_t tag;
  uint64_t size;
  uint64_t data;
} sennit_envelope;

sennit_status sennit_send(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag, const void* message,
                          size_t size, const sennit_options* options);
sennit_status sennit_sendv(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag,
                           const sennit_piece* pieces, size_t count, const sennit_options* options);
sennit_status sennit_send_packed(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag,
                                 const sennit_packer* message, const sennit_options* options);
sennit_status sennit_inject(sennit_endpoint* endpoint, sennit_peer to, uint64_t tag, const void* message,
                            size_t size, const sennit_options* options);

sennit_status sennit_receive(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag, void* buffer,
                             size_t size, const sennit_options* options);
sennit_status sennit_receivev(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                              const sennit_piece* pieces, size_t count, const sennit_options* options);
sennit_status sennit_receive_packed(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                                    const sennit_unpacker* into, const sennit_options* options);
sennit_status sennit_receive_many(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag, void* buffer,
                                  size_t size, size_t min_free, const sennit_options* options);

sennit_status sennit_probe(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                           const sennit_options* options, sennit_envelope* envelope);
sennit_status sennit_claim(sennit_endpoint* endpoint, sennit_peer from, uint64_t tag,
                           const sennit_options* options, sennit_envelope* envelope, uint64_t* claim);
sennit_status sennit_receive_claimed(sennit_endpoint* endpoint, uint64_t claim, void* buffer, size_t size,
                                     const sennit_options* options);
sennit_status sennit_receive_claimedv(sennit_endpoint* endpoint, uint64_t claim, const sennit_piece* pieces,
                                      size_t count, const sennit_options* options);
sennit_status sennit_receive_claimed_packed(sennit_endpoint* endpoint, uint64_t claim,
                                            const sennit_unpacker* into, const sennit_options* options);
sennit_status sennit_discard(sennit_endpoint* endpoint, uint64_t claim);

/* GPU memory */

bool sennit_takes_gpu_buffers(void);
bool sennit_is_gpu_memory(const void* address);
bool sennit_await_default_stream(const void* on_gpu);
sennit_status sennit_gather_from_gpu(const sennit_piece* pieces, size_t count, void* into);
sennit_status sennit_scatter_to_gpu(const sennit_piece* pieces, size_t count, const void* from);

/* One-sided operations */

typedef struct sennit_region_options {
  bool unreadable;
  bool unwritable;
  bool sparse;
  bool unattended;
  bool has_key;
  uint64_t key;
  uint64_t base;
  sennit_counter* reads;
  sennit_counter* writes;
  sennit_counter* changes;
  uint64_t reserved[2];
} sennit_region_options;

typedef struct sennit_mapped sennit_mapped;

/* The last two are only for reductions, and the two before them only for atomics. */
typedef enum sennit_type {
  SENNIT_INT8,
  SENNIT_UINT8,
  SENNIT_INT16,
  SENNIT_UINT16,
  SENNIT_INT32,
  SENNIT_UINT32,
  SENNIT_INT64,
  SENNIT_UINT64,
  SENNIT_FLOAT32,
  SENNIT_FLOAT64,
  SENNIT_COMPLEX_FLOAT32,
  SENNIT_COMPLEX_FLOAT64,
  SENNIT_LONG_DOUBLE,
  SENNIT_COMPLEX_LONG_DOUBLE,
  SENNIT_INT128,
  SENNIT_UINT128,
  SENNIT_FLOAT16,
  SENNIT_BFLOAT16,
} sennit_type;

/* Those from SENNIT_READ on are only for atomics. */
typedef enum sennit_op {
  SENNIT_MIN,
  SENNIT_MAX,
  SENNIT_SUM,
  SENNIT_PRODUCT,
  SENNIT_LOGICAL_OR,
  SENNIT_LOGICAL_AND,
  SENNIT_BIT_OR,
  SENNIT_BIT_AND,
  SENNIT_LOGICAL_XOR,
  SENNIT_BIT_XOR,
  SENNIT_READ,
  SENNIT_WRITE,
  SENNIT_SWAP_IF_EQUAL,
  SENNIT_SWAP_IF_NOT_EQUAL,
  SENNIT_SWAP_IF_LESS_OR_EQUAL,
  SENNIT_SWAP_IF_LESS,
  SENNIT_SWAP_IF_GREATER_OR_EQUAL,
  SENNIT_SWAP_IF_GREATER,
  SENNIT_SWAP_MASKED,
} sennit_op;

typedef struct sennit_operands {
  sennit_op op;
  sennit_type type;
  size_t size; /* In bytes, of each of these and of the result. */
  const void* operand;
  const void* compare;
} sennit_operands;

size_t sennit_atomic_size(sennit_op op, sennit_type type);

sennit_status sennit_expose(sennit_endpoint* endpoint, void* memory, size_t size,
                            const sennit_region_options* options, uint64_t* key);
sennit_status sennit_allocate(sennit_endpoint* endpoint, size_t size, const sennit_region_options* options,
                              void** memory, uint64_t* key);
sennit_status sennit_revoke(sennit_endpoint* endpoint, uint64_t key);
sennit_status sennit_hold_notices(sennit_endpoint* endpoint, bool on);
/* The memory stays mapped until sennit_unmap(). */
sennit_status sennit_map(sennit_endpoint* endpoint, sennit_peer peer, uint64_t key, sennit_piece* memory,
                         sennit_mapped** mapped);
bool sennit_is_open(const sennit_mapped* mapped);
void sennit_unmap(sennit_mapped* mapped);

sennit_status sennit_put(sennit_endpoint* endpoint, sennit_peer to, sennit_remote at, const void* bytes,
                         size_t size, const sennit_options* options);
sennit_status sennit_putv(sennit_endpoint* endpoint, sennit_peer to, sennit_remote at,
                          const sennit_piece* pieces, size_t count, const sennit_options* options);
sennit_status sennit_get(sennit_endpoint* endpoint, sennit_peer from, sennit_remote at, void* buffer,
                         size_t size, const sennit_options* options);
sennit_status sennit_getv(sennit_endpoint* endpoint, sennit_peer from, sennit_remote at,
                          const sennit_piece* pieces, size_t count, const sennit_options* options);
sennit_status sennit_atomic(sennit_endpoint* endpoint, sennit_peer peer, sennit_remote at,
                            const sennit_operands* operands, const sennit_options* options);
sennit_status sennit_fetch_atomic(sennit_endpoint* endpoint, sennit_peer peer, sennit_remote at,
                                  const sennit_operands* operands, void* result,
                                  const sennit_options* options);
sennit_status sennit_fetch_atomicv(sennit_endpoint* endpoint, sennit_peer peer, sennit_remote at,
                                   const sennit_operands* operands, const sennit_piece* pieces, size_t count,
                                   const sennit_options* options);

/* Batches */

typedef struct sennit_range {
  uint64_t local;
  uint64_t remote;
  uint64_t size;
} sennit_range;

/* A null selection is all of a batch's ranges. */
typedef struct sennit_selection {
  const uint32_t* indices;
  const uint32_t* remote_indices; /* May be null. */
  size_t count;
} sennit_selection;

sennit_status sennit_prepare(sennit_endpoint* endpoint, uint64_t local, sennit_peer peer, uint64_t remote,
                             const sennit_range* ranges, size_t count, uint64_t* batch);
sennit_status sennit_release(sennit_endpoint* endpoint, uint64_t batch);
sennit_status sennit_put_batch(sennit_endpoint* endpoint, uint64_t batch, const sennit_selection* selection,
                               const sennit_options* options);
sennit_status sennit_get_batch(sennit_endpoint* endpoint, uint64_t batch, const sennit_selection* selection,
                               const sennit_options* options);

/* Active messages */

typedef struct sennit_active_message {
  sennit_peer peer;
  bool has_data;
  bool deferred;
  const void* bytes;
  size_t size;
  uint64_t data;
  uint64_t ticket;
} sennit_active_message;

/* If it returns false, the call fails as SENNIT_HANDLER_FAILED. */
typedef bool (*sennit_handler)(void* state, sennit_active_message* message);

sennit_status sennit_set_handler(sennit_endpoint* endpoint, uint16_t id, sennit_handler handler, void* state);
sennit_status sennit_serve(sennit_endpoint* endpoint);
sennit_status sennit_call(sennit_endpoint* endpoint, sennit_peer to, uint16_t id, const void* message,
                          size_t size, void* reply, size_t room, const sennit_options* options);
sennit_status sennit_callv(sennit_endpoint* endpoint, sennit_peer to, uint16_t id, const sennit_piece* pieces,
                           size_t count, const sennit_piece* reply, size_t reply_count,
                           const sennit_options* options);
sennit_status sennit_reply(sennit_endpoint* endpoint, uint64_t ticket, const void* message, size_t size,
                           const sennit_options* options);
sennit_status sennit_replyv(sennit_endpoint* endpoint, uint64_t ticket, const sennit_piece* pieces,
                            size_t count, const sennit_options* options);

/* Collectives */

typedef uint64_t sennit_group;

typedef enum sennit_collective_kind {
  SENNIT_BARRIER,
  SENNIT_BROADCAST,
  SENNIT_REDUCE,
  SENNIT_ALL_REDUCE,
  SENNIT_REDUCE_SCATTER,
  SENNIT_GATHER,
  SENNIT_SCATTER,
  SENNIT_ALL_GATHER,
  SENNIT_ALL_TO_ALL,
  SENNIT_SCAN,
  SENNIT_EXCLUSIVE_SCAN,
} sennit_collective_kind;

typedef struct sennit_block {
  size_t offset;
  size_t size;
} sennit_block;

typedef struct sennit_collective_args {
  sennit_collective_kind kind;
  sennit_op op;
  sennit_type type;
  bool varying;
  const void* source;
  size_t source_size;
  void* result;
  size_t result_size;
  size_t root;
  const sennit_block* source_blocks;
  const sennit_block* result_blocks;
  size_t block_count; /* Of each list that is not null. */
} sennit_collective_args;

size_t sennit_element_size(sennit_op op, sennit_type type);

sennit_status sennit_create_group(sennit_endpoint* endpoint, const sennit_peer* members, size_t count,
                                  uint64_t id, sennit_group* group);
sennit_status sennit_destroy_group(sennit_endpoint* endpoint, sennit_group group);
/* Lists as many of the `*count` members as there is room for. */
sennit_status sennit_members_of(const sennit_endpoint* endpoint, sennit_group group, sennit_peer* members,
                                size_t room, size_t* count, size_t* rank);
sennit_status sennit_collective(sennit_endpoint* endpoint, sennit_group group,
                                const sennit_collective_args* what, const sennit_options* options);
sennit_status sennit_shrink(sennit_endpoint* endpoint, sennit_group group, uint64_t new_id,
                            const sennit_options* options, uint64_t* flags, sennit_group* survivors);

/* Snapshots and settings: what these give is one block, for sennit_free() */

typedef struct sennit_link_state {
  const char* name;
  bool usable;
  const char* detail;
} sennit_link_state;

typedef struct sennit_rail_state {
  const char* route;
  bool up;
  uint64_t bytes_sent;
  uint64_t bytes_received;
  uint64_t bytes_repeated;
  uint64_t retries;
  uint64_t resumes;
  uint64_t stalls;
} sennit_rail_state;

typedef struct sennit_peer_state {
  sennit_peer peer;
  sennit_status fate;
  const char* location;
  const char* link;
  uint64_t messages_sent;
  uint64_t bytes_sent;
  uint64_t messages_received;
  uint64_t bytes_received;
  uint64_t stalls;
  uint64_t put_bytes;
  uint64_t get_bytes;
  uint64_t atomic_bytes;
  const sennit_rail_state* rails;
  size_t rail_count;
} sennit_peer_state;

typedef struct sennit_pending {
  sennit_operation operation;
  sennit_peer peer;
  bool tagged;
  uint64_t tag;
  uint64_t ignore;
  uint64_t size;
  uint64_t count;
  const char* waits_for;
} sennit_pending;

typedef struct sennit_backlog {
  const sennit_pending* listed;
  size_t count;
  uint64_t total;
} sennit_backlog;

typedef struct sennit_state {
  sennit_status status; /* Unless it is SENNIT_OK, only `text` is set, and says why. */
  const char* text;     /* Tables for people to read. */
  const char* location;
  const sennit_link_state* links;
  size_t link_count;
  const sennit_peer_state* peers;
  size_t peer_count;
  sennit_backlog receives;
  sennit_backlog unmatched;
  sennit_backlog sends;
} sennit_state;

typedef enum sennit_origin { SENNIT_BUILT_IN, SENNIT_FROM_ENVIRONMENT, SENNIT_FROM_OPTION } sennit_origin;

typedef struct sennit_setting_state {
  const char* name;
  const char* value;
  sennit_origin origin;
  const char* default_value;
  const char* takes;
  const char* help;
  const char* fault;
} sennit_setting_state;

sennit_status sennit_snapshot(const sennit_endpoint* endpoint, const sennit_state** state);
sennit_status sennit_inspect(int pid, int64_t timeout, const sennit_state** states, size_t* count);
sennit_status sennit_list_settings(const sennit_setting* overrides, size_t override_count,
                                   const sennit_setting_state** settings, size_t* count);
sennit_status sennit_mistyped_settings(const char* const** sentences, size_t* count);
void sennit_free(const void* block);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

/* Uses each call of the C API, between two endpoints of one process. What the calls do has its own tests:
 * these check that each argument and option gets through. */

#include <sennit/sennit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds) check(holds, #holds, __LINE__)
#define OK(call) CHECK((call) == SENNIT_OK)

static sennit_endpoint *a, *b;
static sennit_peer to_a, to_b;

static void check(bool holds, const char* what, int line) {
  if (holds) return;
  (void)fprintf(stderr, "line %d: %s does not hold; the last error is: %s\n", line, what,
                sennit_last_error());
  _exit(1);
}

/* An operation's context is where its completion goes. */
static sennit_completion await(sennit_completion* op) {
  while (op->context == NULL) {
    sennit_completion done;
    if (sennit_poll(a, &done, 1) == 0 && sennit_wait(b, &done, 1, 1000) == 0) continue;
    CHECK(done.context != NULL);
    *(sennit_completion*)done.context = done;
  }
  const sennit_completion done = *op;
  op->context = NULL;
  return done;
}

static sennit_completion at_a, at_b;
#define AT(side, ...) (&(sennit_options){.context = &at_##side, __VA_ARGS__})

static void addresses(void) {
  const sennit_address own = sennit_own_address(a);
  sennit_address other;
  sennit_text text;
  OK(sennit_address_to_string(&own, &text));
  OK(sennit_address_parse(text.chars, &other));
  CHECK(memcmp(&own, &other, sizeof own) == 0 && !sennit_address_names_port(&own));
  OK(sennit_add_peer(b, &other, &to_a));
  other = sennit_own_address(b);
  OK(sennit_add_peer(a, &other, &to_b));
  OK(sennit_address_of(b, to_a, &other));
  CHECK(memcmp(&own, &other, sizeof own) == 0);

  OK(sennit_address_resolve("127.0.0.1:77", &other));
  OK(sennit_address_location(&other, &text));
  CHECK(strcmp(text.chars, "127.0.0.1:77") == 0 && sennit_address_names_port(&other));
  CHECK(sennit_address_parse("nonsense", &other) == SENNIT_INVALID_ARGUMENT &&
        strstr(sennit_last_error(), "sennit://") != NULL);

  sennit_address_book* book = NULL;
  uint32_t number = 9;
  OK(sennit_address_book_create(&book));
  CHECK(sennit_address_book_find(book, &own, &number) == SENNIT_NOT_FOUND);
  OK(sennit_address_book_add(book, &own, &number));
  OK(sennit_address_book_at(book, 0, &other));
  CHECK(number == 0 && memcmp(&own, &other, sizeof own) == 0);
  sennit_address_book_destroy(book);
}

static void count_up(void* state, size_t offset, void* into, size_t size) {
  for (size_t i = 0; i < size; ++i) ((char*)into)[i] = (char)(*(char*)state + (char)(offset + i));
}

static void store_backwards(void* state, size_t offset, const void* from, size_t size) {
  for (size_t i = 0; i < size; ++i) ((char*)state)[3 - offset - i] = ((const char*)from)[i];
}

static void messages(void) {
  char in[9] = "";
  const sennit_piece halves[] = {{in + 2, 2}, {in, 2}};
  OK(sennit_receive(b, SENNIT_ANY_PEER, 0x10, in, 3, AT(b, .ignore = 0xf)));
  OK(sennit_send(a, to_b, 0x17, "abcd", 4,
                 AT(a, .flags = SENNIT_HAS_DATA, .data = 5, .level = SENNIT_LEVEL_MATCHED)));
  sennit_completion done = await(&at_b);
  CHECK(done.status == SENNIT_TRUNCATED && done.operation == SENNIT_OP_RECEIVE && done.size == 3 &&
        done.cut == 1 && done.tag == 0x17 && done.tagged && done.has_data && done.data == 5 &&
        done.peer == to_a && done.buffer == in && strcmp(in, "abc") == 0);
  OK(await(&at_a).status);
  CHECK(strcmp(sennit_link_to(a, to_b).chars, "shm") == 0);

  sennit_counter counter = {0, 0};
  const sennit_options untagged = {.flags = SENNIT_UNTAGGED | SENNIT_QUIET, .counter = &counter};
  OK(sennit_inject(a, to_b, 1, "wxyz", 4, &untagged));
  OK(sennit_receivev(b, to_a, 2, halves, 2, &untagged));
  OK(sennit_wait_counter(b, &counter, 2, SENNIT_FOREVER));
  CHECK(sennit_counted(&counter) == 2 && strcmp(in, "yzwx") == 0);

  const sennit_unpacker backwards = {4, store_backwards, in};
  OK(sennit_send_packed(a, to_b, 3, &(sennit_packer){4, count_up, "k"}, AT(a, .flags = 0)));
  OK(sennit_receive_packed(b, to_a, 3, &backwards, AT(b, .flags = 0)));
  CHECK(await(&at_a).size == 4 && await(&at_b).size == 4 && strcmp(in, "nmlk") == 0);

  uint64_t claims[4];
  sennit_envelope envelope;
  for (size_t i = 0; i < 4; ++i) {
    OK(sennit_sendv(a, to_b, 4, halves, 2, AT(a, .level = SENNIT_LEVEL_DELIVERED)));
    OK(await(&at_a).status);
    OK(sennit_probe(b, to_a, 4, NULL, &envelope));
    OK(sennit_claim(b, SENNIT_ANY_PEER, 4, NULL, &envelope, &claims[i]));
    CHECK(envelope.peer == to_a && envelope.tag == 4 && envelope.size == 4 && !envelope.has_data);
  }
  OK(sennit_receive_claimed(b, claims[0], in, 4, AT(b, .flags = 0)));
  CHECK(await(&at_b).size == 4 && strcmp(in, "lknm") == 0);
  OK(sennit_receive_claimedv(b, claims[1], halves, 2, AT(b, .flags = 0)));
  CHECK(await(&at_b).size == 4 && strcmp(in, "nmlk") == 0);
  OK(sennit_receive_claimed_packed(b, claims[2], &backwards, AT(b, .flags = 0)));
  CHECK(await(&at_b).size == 4 && strcmp(in, "mnkl") == 0);
  OK(sennit_discard(b, claims[3]));
  CHECK(sennit_discard(b, claims[3]) == SENNIT_INVALID_ARGUMENT);

  OK(sennit_receive_many(b, to_a, 5, in, 8, 1, AT(b, .flags = 0)));
  OK(sennit_cancel(b, &at_b, SENNIT_ONLY_ONE));
  CHECK(await(&at_b).released);
  OK(sennit_receive(b, to_a, 5, NULL, 0, AT(b, .timeout = 1)));
  CHECK(await(&at_b).status == SENNIT_TIMED_OUT);
  const sennit_piece too_many[SENNIT_MAX_SEGMENTS + 5] = {{NULL, 0}};
  CHECK(sennit_sendv(a, to_b, 6, too_many, SENNIT_MAX_SEGMENTS + 5, NULL) == SENNIT_TOO_LARGE);
  OK(sennit_flush(a, to_b, SENNIT_LEVEL_DELIVERED, AT(a, .flags = 0)));
  CHECK(await(&at_a).operation == SENNIT_OP_FLUSH);
}

static void batches(void) {
  uint64_t here[2] = {1, 2};
  uint64_t there[2] = {0, 0};
  uint64_t local = 0;
  uint64_t remote = 0;
  uint64_t batch = 0;
  OK(sennit_expose(a, here, sizeof here, NULL, &local));
  OK(sennit_expose(b, there, sizeof there, NULL, &remote));
  OK(sennit_prepare(a, local, to_b, remote, (sennit_range[]){{0, 8, 8}, {8, 0, 8}}, 2, &batch));
  OK(sennit_put_batch(a, batch, NULL, AT(a, .flags = 0)));
  CHECK(await(&at_a).size == 16 && there[0] == 2 && there[1] == 1);
  const uint32_t indices[2] = {0, 1};
  OK(sennit_get_batch(a, batch, &(sennit_selection){&indices[0], &indices[1], 1}, AT(a, .flags = 0)));
  CHECK(await(&at_a).size == 8 && here[0] == 2);
  OK(sennit_release(a, batch));
  OK(sennit_revoke(a, local));
  OK(sennit_revoke(b, remote));
}

static void one_sided(void) {
  uint64_t words[2] = {0, 0};
  uint64_t value = 40;
  uint64_t key = 0;
  const sennit_piece piece = {&value, sizeof value};
  OK(sennit_expose(b, words, sizeof words, &(sennit_region_options){.has_key = true, .key = 3, .base = 16},
                   &key));
  const sennit_remote first = {3, 16};
  const sennit_signal signal = {{3, 24}, 2, true};
  OK(sennit_put(a, to_b, first, &value, sizeof value, AT(a, .signal = &signal)));
  OK(await(&at_a).status);
  OK(sennit_putv(a, to_b, first, &piece, 1, AT(a, .signal = &signal)));
  CHECK(await(&at_a).size == 8 && key == 3 && words[0] == 40 && words[1] == 4);
  sennit_operands operands = {SENNIT_SUM, SENNIT_UINT64, 8, &words[1], NULL};
  OK(sennit_atomic(a, to_b, first, &operands, AT(a, .flags = 0)));
  OK(await(&at_a).status);
  OK(sennit_fetch_atomic(a, to_b, first, &operands, &value, AT(a, .flags = 0)));
  CHECK(await(&at_a).size == 8 && value == 44);
  operands = (sennit_operands){SENNIT_SWAP_IF_EQUAL, SENNIT_UINT64, 8, &words[1], &words[0]};
  OK(sennit_fetch_atomicv(a, to_b, first, &operands, &piece, 1, AT(a, .flags = 0)));
  CHECK(await(&at_a).size == 8 && value == 48 && words[0] == 4);
  OK(sennit_revoke(b, key));
  OK(sennit_getv(a, to_b, first, &piece, 1, AT(a, .flags = 0)));
  CHECK(await(&at_a).status == SENNIT_BAD_KEY);
  CHECK(sennit_atomic_size(SENNIT_SUM, SENNIT_INT128) == 16 &&
        sennit_atomic_size(SENNIT_SUM, SENNIT_FLOAT16) == 0);

  void* memory = NULL;
  OK(sennit_allocate(b, 4096, NULL, &memory, &key));
  *(uint64_t*)memory = 9;
  OK(sennit_get(a, to_b, (sennit_remote){key, 0}, &value, sizeof value, AT(a, .flags = 0)));
  CHECK(await(&at_a).size == 8 && value == 9);
  sennit_mapped* mapped = NULL;
  sennit_piece view;
  OK(sennit_map(a, to_b, key, &view, &mapped));
  CHECK(view.size == 4096 && *(uint64_t*)view.data == 9 && sennit_is_open(mapped));
  OK(sennit_revoke(b, key));
  CHECK(!sennit_is_open(mapped));
  sennit_unmap(mapped);
  OK(sennit_hold_notices(b, false));
}

static bool answer(void* ticket, sennit_active_message* call) {
  *(uint64_t*)ticket = call->ticket;
  call->deferred = call->has_data;
  return call->deferred ||
         (call->size > 0 && sennit_reply(b, call->ticket, call->bytes, call->size, NULL) == SENNIT_OK);
}

static void calls(void) {
  uint64_t ticket = 0;
  char reply[4] = "";
  OK(sennit_set_handler(b, 7, answer, &ticket));
  OK(sennit_serve(b));
  OK(sennit_call(a, to_b, 7, "hi", 2, reply, 3, AT(a, .flags = 0)));
  CHECK(await(&at_a).size == 2 && strcmp(reply, "hi") == 0);
  OK(sennit_call(a, to_b, 7, NULL, 0, NULL, 0, AT(a, .flags = 0)));
  CHECK(await(&at_a).status == SENNIT_HANDLER_FAILED);
  ticket = 0;
  OK(sennit_callv(a, to_b, 7, NULL, 0, &(sennit_piece){reply, 3}, 1, AT(a, .flags = SENNIT_HAS_DATA)));
  while (ticket == 0) sennit_poll(b, NULL, 0);
  OK(sennit_replyv(b, ticket, &(sennit_piece){"yes", 3}, 1, NULL));
  CHECK(await(&at_a).size == 3 && strcmp(reply, "yes") == 0);
  OK(sennit_set_handler(b, 7, NULL, NULL));
}

static void collectives(void) {
  sennit_peer members[2][2] = {{0, to_b}, {to_a, 0}};
  sennit_endpoint* const endpoints[] = {a, b};
  sennit_completion* const ends[] = {&at_a, &at_b};
  sennit_group groups[2];
  uint16_t halves[] = {0x3f80, 0x4000}; /* 1 and 2 */
  char gathered[2][4] = {"a..", "..b"};
  const sennit_block blocks[] = {{0, 1}, {2, 1}};
  uint64_t flags[] = {1, 4};
  for (int stage = 0; stage < 3; ++stage) {
    for (size_t i = 0; i < 2; ++i) {
      const sennit_address own = sennit_own_address(endpoints[i]);
      OK(sennit_add_peer(endpoints[i], &own, &members[i][i]));
      if (stage == 0) OK(sennit_create_group(endpoints[i], members[i], 2, 1, &groups[i]));
      const sennit_collective_args what[] = {{.kind = SENNIT_ALL_REDUCE,
                                              .op = SENNIT_SUM,
                                              .type = SENNIT_BFLOAT16,
                                              .source = &halves[i],
                                              .source_size = 2,
                                              .result = &halves[i],
                                              .result_size = 2},
                                             {.kind = SENNIT_ALL_GATHER,
                                              .source = &gathered[i][2 * i],
                                              .source_size = 1,
                                              .result = gathered[i],
                                              .result_size = 3,
                                              .result_blocks = blocks,
                                              .block_count = 2}};
      const sennit_options options = {.context = ends[i]};
      OK(stage < 2 ? sennit_collective(endpoints[i], groups[i], &what[stage], &options)
                   : sennit_shrink(endpoints[i], groups[i], 2, &options, &flags[i], &groups[i]));
    }
    CHECK(await(&at_a).status == SENNIT_OK && await(&at_b).operation == SENNIT_OP_COLLECTIVE);
  }
  CHECK(halves[0] == 0x4040 && halves[1] == 0x4040 && strcmp(gathered[1], "a.b") == 0 && flags[0] == 5);
  size_t count = 0;
  size_t rank = 0;
  sennit_peer listed = SENNIT_ANY_PEER;
  OK(sennit_members_of(b, groups[1], &listed, 1, &count, &rank));
  CHECK(count == 2 && rank == 1 && listed == to_a && sennit_element_size(SENNIT_SUM, SENNIT_INT128) == 0);
  OK(sennit_destroy_group(b, groups[1]));
}

static void reports(void) {
  const sennit_state* state = NULL;
  size_t count = 0;
  OK(sennit_watch(a, to_b, &at_a));
  OK(sennit_receive(b, to_a, 0x99, NULL, 0, AT(b, .flags = 0)));
  OK(sennit_snapshot(b, &state));
  CHECK(state->receives.count == 1 && state->receives.listed[0].tag == 0x99 &&
        strstr(state->text, "0x99") != NULL && state->peers[0].messages_received > 0 &&
        state->link_count > 0 && strcmp(sennit_name_of(state->receives.listed[0].operation), "receive") == 0);
  sennit_free(state);
  OK(sennit_inspect(getpid(), 30000000000, &state, &count));
  CHECK(count == 2 && state[1].status == SENNIT_OK);
  sennit_free(state);

  const sennit_setting_state* settings = NULL;
  OK(sennit_list_settings(&(sennit_setting){"SENNIT_LINKS", "tcp"}, 1, &settings, &count));
  size_t chosen = 0;
  for (size_t i = 0; i < count; ++i)
    chosen += settings[i].origin == SENNIT_FROM_OPTION && strcmp(settings[i].value, "tcp") == 0;
  CHECK(chosen == 1);
  sennit_free(settings);
  const char* const* sentences = NULL;
  setenv("SENNIT_LINK", "tcp", 1);
  OK(sennit_mistyped_settings(&sentences, &count));
  CHECK(count == 1 && strstr(sentences[0], "SENNIT_LINKS") != NULL);
  sennit_free(sentences);
  CHECK(strchr(sennit_version(), '.') != NULL &&
        strstr(sennit_describe(SENNIT_TIMED_OUT), "deadline") != NULL && !sennit_is_gpu_memory(&count));
}

static void count_line(void* lines, sennit_log_level level, const char* line, size_t length) {
  if (level == SENNIT_LOG_INFO && length > 0 && line[0] != '\0')
    __atomic_fetch_add((int*)lines, 1, __ATOMIC_RELAXED);
}

int main(void) {
  alarm(120);
  static int lines;
  const sennit_setting settings[] = {
      {"SENNIT_LINKS", "shm"}, {"SENNIT_LOG", "info"}, {"SENNIT_NO_SUCH", "1"}};
  sennit_endpoint_options options = {
      .settings = settings, .setting_count = 3, .log = count_line, .log_state = &lines};
  CHECK(sennit_open(&options, &a) == SENNIT_INVALID_ARGUMENT && a == NULL);
  options.setting_count = 2;
  OK(sennit_open(&options, &a));
  OK(sennit_open(&options, &b));
  addresses();
  messages();
  one_sided();
  batches();
  calls();
  collectives();
  reports();

  int descriptor = -1;
  OK(sennit_descriptor(a, &descriptor));
  sennit_interrupt(a);
  CHECK(descriptor >= 0 && !sennit_arm(a) && sennit_wait(a, &at_a, 1, SENNIT_FOREVER) == 0);
  sennit_abort(b);
  CHECK(await(&at_b).status == SENNIT_CANCELLED && await(&at_a).status == SENNIT_PEER_DIED);
  CHECK(sennit_close(a, -1, NULL, 0) == 0 && lines > 2);
  sennit_destroy(a);
  sennit_destroy(b);
  return 0;
}

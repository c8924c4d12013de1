/* What OpenSHMEM 1.6 has added. */

#include "check.h"

static void test_blocks(int form) {
  const long out[7] = {me, me + 1, -1, me + 2, me + 3, -1, -1};
  long back[7] = {0};
  long* at = fresh(8 * sizeof *at);
  IN_FORM(form, long, ibput, at, out, 4, 3, 2, 2, next);
  IN_FORM(form, long, ibput, at, out, 4, 3, 0, 2, next);
  shmem_barrier_all();
  const long landed[8] = {previous, previous + 1, 0, 0, previous + 2, previous + 3, 0, 0};
  CHECK(memcmp(at, landed, sizeof landed) == 0);
  IN_FORM(form, long, ibget, back, at, 2, 4, 2, 2, next);
  shmem_ibget64(back + 4, at, 2, 2, 2, 1, next);
  const long fetched[7] = {me, me + 1, me + 2, me + 3, me, me + 1, 0};
  CHECK(memcmp(back, fetched, sizeof fetched) == 0);
}

static void test_scans(void) {
  double* in = fresh(4 * sizeof *in);
  in[0] = me + 1, in[1] = 2, in[2] = in[3] = -1;
  CHECK(shmem_double_sum_inscan(SHMEM_TEAM_WORLD, in + 2, in, 2) == 0);
  CHECK(2 * in[2] == (me + 1) * (me + 2) && in[3] == 2 * (me + 1));
  CHECK(shmem_sum_exscan(SHMEM_TEAM_WORLD, in, in, 2) == 0);
  CHECK(2 * in[0] == me * (me + 1) && in[1] == 2 * me);
}

static void test_signal_updates(void) {
  uint64_t* signals = fresh(2 * sizeof *signals);
  const shmem_ctx_session_config_t config = {.total_ops = 4};
  shmem_ctx_session_start(SHMEM_CTX_DEFAULT, SHMEM_CTX_SESSION_BATCH, &config, SHMEM_CTX_SESSION_TOTAL_OPS);
  shmem_signal_add(&signals[0], 2, 0);
  shmem_signal_add(SHMEM_CTX_DEFAULT, &signals[0], 3, 0);
  shmem_signal_set(&signals[1], 9, next);
  shmem_ctx_signal_set(SHMEM_CTX_DEFAULT, &signals[1], 7, next);
  shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
  const int targets[2] = {0, next};
  shmem_pe_quiet(NULL, 0);
  shmem_pe_quiet(targets, 2);
  shmem_sync_all();
  CHECK(signals[0] == (me == 0 ? 5 * (uint64_t)n_pes : 0) && signals[1] == 7);
}

static void test_team_pointers(void) {
  const long* word = fresh(sizeof *word);
  shmem_team_t reversed = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, n_pes - 1, -1, n_pes, NULL, 0, &reversed) == 0);
  CHECK(shmem_team_ptr(reversed, word, n_pes - 1 - me) == word);
  CHECK(shmem_team_ptr(reversed, word, n_pes - 1 - next) == shmem_ptr(word, next));
  CHECK(shmem_team_ptr(reversed, word, n_pes) == NULL && shmem_team_ptr(SHMEM_TEAM_INVALID, word, 0) == NULL);
  shmem_team_destroy(reversed);
}

static void test_counted_init(void) {
  long* word = fresh(sizeof *word);
  int initialized = 0;
  shmem_init();
  shmem_long_p(word, 5, next);
  shmem_finalize();
  shmem_query_initialized(&initialized);
  CHECK(initialized && *word == 5);
}

void test_version16(void) {
  for (int form = 0; form < 4; ++form) test_blocks(form);
  test_scans();
  test_signal_updates();
  test_team_pointers();
  test_counted_init();
}

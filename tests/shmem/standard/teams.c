#include "check.h"

/* The sum of the members' numbers in the world, by a reduction and by a context of the team's. */
static void check_members(shmem_team_t team, long expected, long* words) {
  words[0] = me;
  (void)shmem_team_sync(team);
  CHECK(shmem_long_sum_reduce(team, &words[1], &words[0], 1) == 0);
  shmem_ctx_t ctx;
  shmem_team_t its = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_create_ctx(team, 0, &ctx) == 0 && shmem_ctx_get_team(ctx, &its) == 0 && its == team);
  for (int i = 0; i < shmem_team_n_pes(team); ++i) shmem_ctx_long_atomic_add(ctx, &words[2], me, i);
  shmem_ctx_quiet(ctx);
  (void)shmem_sync(team);
  CHECK(words[1] == expected && words[2] == expected);
}

static void test_predefined(void) {
  shmem_team_t team = SHMEM_TEAM_INVALID;
  shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
  CHECK(shmem_team_my_pe(SHMEM_TEAM_WORLD) == me && shmem_team_n_pes(SHMEM_TEAM_WORLD) == n_pes);
  CHECK(shmem_team_my_pe(team) == -1 && shmem_team_n_pes(team) == -1);
  CHECK(shmem_team_create_ctx(team, 0, &ctx) != 0 && ctx == SHMEM_CTX_INVALID);
  CHECK(shmem_ctx_get_team(SHMEM_CTX_DEFAULT, &team) == 0 && team == SHMEM_TEAM_WORLD);
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, n_pes, NULL, 0, &team) != 0 &&
        team == SHMEM_TEAM_INVALID);
  shmem_team_destroy(team);
  long *word = shmem_malloc(sizeof *word), sum = 0;
  for (int i = 0; i < shmem_team_n_pes(SHMEM_TEAM_SHARED); ++i) {
    const int pe = shmem_team_translate_pe(SHMEM_TEAM_SHARED, i, SHMEM_TEAM_WORLD);
    CHECK(shmem_ptr(word, pe) != NULL && (pe == me) == (i == shmem_team_my_pe(SHMEM_TEAM_SHARED)));
    sum += pe;
  }
  shmem_free(word);
  check_members(SHMEM_TEAM_SHARED, sum, fresh(3 * sizeof(long)));
}

static void test_strided(void) {
  long* words = fresh(6 * sizeof *words);
  shmem_team_t evens, last;
  shmem_team_config_t config = {.num_contexts = 3};
  const int size = (n_pes + 1) / 2;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, size, &config, SHMEM_TEAM_NUM_CONTEXTS, &evens) ==
        0);
  CHECK((evens == SHMEM_TEAM_INVALID) == (me % 2 == 1));
  if (evens == SHMEM_TEAM_INVALID) return;
  config.num_contexts = 0;
  CHECK(shmem_team_get_config(evens, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0 && config.num_contexts == 3);
  CHECK(shmem_team_my_pe(evens) == me / 2 && shmem_team_n_pes(evens) == size);
  CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 1, evens) == -1);
  check_members(evens, (long)size * (size - 1), words);
  CHECK(shmem_team_split_strided(evens, size - 1, 1, 1, NULL, 0, &last) == 0);
  CHECK((last != SHMEM_TEAM_INVALID) == (me / 2 == size - 1));
  if (last != SHMEM_TEAM_INVALID) check_members(last, me, words + 3);
  shmem_team_destroy(last);
  shmem_team_destroy(evens);
}

static void test_grid(int width) {
  long *words = fresh(6 * sizeof *words), in_row = 0, in_column = 0;
  shmem_team_t row, column;
  CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, width, NULL, 0, &row, NULL, 0, &column) == 0);
  CHECK(shmem_team_my_pe(row) == me % width && shmem_team_my_pe(column) == me / width);
  for (int pe = 0; pe < n_pes; ++pe) {
    in_row += pe / width == me / width ? pe : 0;
    in_column += pe % width == me % width ? pe : 0;
  }
  check_members(row, in_row, words);
  check_members(column, in_column, words + 3);
  shmem_team_destroy(row);
  shmem_team_destroy(column);
}

void test_teams(void) {
  test_predefined();
  test_strided();
  for (int width = 1; width <= 9; width += 2) test_grid(width);
}

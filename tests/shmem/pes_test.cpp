// What the specification leaves open: failures, restarts, progress and bad input. It also uses the C++
// overloads.

#include <fcntl.h>
#include <pshmem.h>
#include <unistd.h>
#include <shmemx_device.hpp>

#include <csignal>
#include <random>

#include "shmem/pes.hpp"

namespace {
int profiled_fences = 0;
}

void shmem_fence() {
  ++profiled_fences;
  pshmem_fence();
}

namespace sennit::test {
namespace {

using testing::HasSubstr;

long global_word;
std::uint64_t global_signal;

INSTANTIATE_TEST_SUITE_P(, Pes, testing::Values("shm", "tcp"), [](const auto& each) { return each.param; });

TEST_P(Pes, AStandardCallEndsTheJobAndNamesTheDeadPe) {
  static std::array<long, SHMEM_SYNC_SIZE> work;
  const std::map<std::string, std::function<void(long*)>> calls{
      {"shmem_long_g", [](long* word) { shmem_g(word, 2); }},
      {"shmem_long_atomic_fetch_add", [](long*) { shmem_atomic_fetch_add(&global_word, 1, 2); }},
      {"shmem_", [](long* word) { shmem_p(word, 1, 2), shmem_quiet(); }},
      {"shmem_long_wait_until", [](long* word) { shmem_long_wait_until(word, SHMEM_CMP_NE, 0); }},
      {"shmem_long_test",
       [](long* word) {
         while (shmem_test(word, SHMEM_CMP_NE, 0) == 0) continue;
       }},
      {"shmem_barrier_all", [](long*) { shmem_barrier_all(); }},
      {"shmem_malloc", [](long*) { shmem_malloc(8); }},
      {"shmem_long_sum_to_all",
       [](long* word) { shmem_long_sum_to_all(word, word, 1, 0, 0, 3, word, work.data()); }},
      {"shmem_finalize", [](long*) { shmem_finalize(); }}};
  for (const auto& [name, call] : calls) {
    testing::internal::CaptureStderr();
    after_a_death(3, [&, &call = call](int pe, long* word) {
      if (pe == 1) pause();  // It is in no call, and must end all the same.
      call(word);
      _exit(0);
    });
    for (Child& each : pes) EXPECT_STREQ(each.succeeds().message(), "the child's status is 256") << name;
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::ContainsRegex(name + "[a-z_]* on PE 0 cannot go on: PE 2 has died"));
  }
}

TEST_P(Pes, FetchAddsToAKilledPeGiveNoValueAndTheOthersCarryOn) {
  launch(3, [&](int pe, const Line& line) {
    auto* word = static_cast<long*>(shmem_calloc(1, sizeof(long)));
    if (pe == 2) pause();
    for (long i = 0; i < 160 && pe == 0; ++i) {
      if (i == 30) line.signal(), line.await_signal();
      for (long* target : {word, &global_word}) {
        long old = -1;
        const int status = shmemx_try_long_atomic_fetch_add(SHMEM_CTX_DEFAULT, &old, target, 1, 2);
        ASSERT_EQ(std::pair(status, old),
                  (i < 30 ? std::pair<int, long>(SHMEMX_OK, i) : std::pair<int, long>(SHMEMX_PE_FAILED, -1)));
        ASSERT_EQ(shmemx_try_quiet(SHMEM_CTX_DEFAULT), status);
        ASSERT_EQ(shmem_atomic_fetch_inc(target, 1), i);
      }
    }
    EXPECT_EQ(shmemx_try_signal_wait_until(nullptr, &global_signal, SHMEM_CMP_NE, 0, 2, SHMEMX_FOREVER),
              SHMEMX_PE_FAILED);
    EXPECT_EQ(shmemx_try_barrier_all(), SHMEMX_PE_FAILED);
    EXPECT_EQ(shmem_sum_reduce(SHMEM_TEAM_WORLD, word, word, 0), SHMEMX_PE_FAILED);
    EXPECT_FALSE(shmem_pe_accessible(2));
    std::array<int, 2> failed{-1, -1};
    EXPECT_EQ(shmemx_failed_pes(failed.data(), 2), 1);
    EXPECT_EQ(failed, (std::array{2, -1}));
    shmem_free(word);
    EXPECT_EQ(global_word, pe == 1 ? 160 : 0);
  });
  pes.front().await_signal();
  pes.back().kill();
  pes.pop_back();
  pes.front().signal();
  expect_success();
}

TEST_P(Pes, AllLearnOfADeathThoughMostNeverTalkedToThatPe) {
  after_a_death(12, [](int, long*) {
    EXPECT_EQ(
        shmemx_try_signal_wait_until(nullptr, &global_signal, SHMEM_CMP_NE, 0, SHMEMX_ANY_PE, patience / 2ns),
        SHMEMX_PE_FAILED);
    EXPECT_EQ(shmemx_failed_pes(nullptr, 0), 1);
  });
  expect_success();
}

TEST_P(Pes, SurvivorsAgreeThoughPesDieAtRandomMoments) {
  for (unsigned seed = 0; seed < 10 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    launch(6, [](int pe, const Line& line) {
      line.signal();
      shmem_team_t team = SHMEM_TEAM_WORLD;
      while (shmem_team_n_pes(team) > 4) {
        long sum = 1;
        while (shmem_sum_reduce(team, &sum, &sum, 1) == SHMEMX_OK)
          ASSERT_EQ(std::exchange(sum, 1), shmem_team_n_pes(team));
        ASSERT_EQ(shmemx_team_survivors(&team), SHMEMX_OK);
      }
      long sum = pe;
      EXPECT_EQ(shmem_sum_reduce(team, &sum, &sum, 1), SHMEMX_OK);
      EXPECT_EQ(sum, 1 + 2 + 3 + 4);
    });
    for (const Child& each : pes) each.await_signal();
    std::mt19937 random(seed);
    for (Child* victim : {&pes.front(), &pes.back()}) {
      std::this_thread::sleep_for(1us * (random() % 25'000));
      victim->kill();
    }
    pes.pop_front();
    pes.pop_back();
    expect_success();
  }
}

TEST_P(Pes, SurvivorsBarriersStayInStepThoughTheyLearnOfADeathAtDifferentTimes) {
  for (const bool by_team : {true, false}) {
    after_a_death(4, [&](int pe, long* word) {
      const auto recover = [&] {
        shmem_team_t team = SHMEM_TEAM_INVALID;
        by_team ? void(shmemx_team_survivors(&team)) : void(shmemx_failed_pes(nullptr, 0));
      };
      while (shmemx_try_barrier_all() != SHMEMX_OK) recover();
      // PE 1 is in a barrier by the time of the next death, and PE 0 is not.
      if (pe == 2) std::this_thread::sleep_for(100ms), _exit(0);
      if (pe == 0)
        (void)shmemx_try_signal_wait_until(nullptr, &global_signal, SHMEM_CMP_NE, 0, 2, SHMEMX_FOREVER);
      while (shmemx_try_barrier_all() != SHMEMX_OK) recover();
      shmem_p(word, 1, 1 - pe);
      shmem_barrier_all();
      EXPECT_EQ(*word, 1);
    });
    expect_success();
  }
}

TEST_P(Pes, StartAgainWithOtherMembers) {
  std::array<Meeting, 3> meetings;
  for (int process = 0; process < 3; ++process) {
    pes.emplace_back([&](const Line&) {
      for (const auto& [job, first] : {std::pair(0U, 1), std::pair(1U, 0), std::pair(2U, 2)}) {
        if (process < first) continue;
        ASSERT_EQ(meetings.at(job).join(process - first, 3 - first), SHMEMX_OK);
        auto* word = static_cast<long*>(shmem_calloc(1, sizeof(long)));
        shmem_atomic_inc(word, 0);
        shmem_barrier_all();
        EXPECT_EQ(shmem_g(word, 0), 3 - first);
        shmem_finalize();
      }
    });
  }
  expect_success();
}

TEST_P(Pes, ATargetThatMakesNoCallsIsServedAndAWaiterSleeps) {
  launch(3, [](int pe, const Line& line) {
    if (pe == 0) {
      EXPECT_EQ(shmem_atomic_swap(&global_word, 5, 1), 0);
      std::this_thread::sleep_for(1s);
      shmem_p(&global_word, 1, 2);
      line.signal();
    }
    if (pe == 1) line.await_signal();
    const Duration before = cpu_time();
    if (pe == 2) shmem_wait_until(&global_word, SHMEM_CMP_EQ, 1);
    EXPECT_LT(cpu_time() - before, 100ms);
  });
  pes.front().await_signal();
  std::next(pes.begin())->signal();
  expect_success();
}

TEST_P(Pes, AStoppedPeIsNoFailure) {
  launch(2, [](int pe, const Line& line) {
    line.signal();
    line.await_signal();
    EXPECT_EQ(shmem_g(&global_word, 1 - pe), 0);
    shmem_barrier_all();
  });
  for (const Child& each : pes) each.await_signal();
  pes.back().stop();
  for (const Child& each : pes) each.signal();
  std::this_thread::sleep_for(500ms);
  pes.back().resume();
  expect_success();
}

TEST_P(Pes, NoFailingEndWaitsForAStoppedPe) {
  static std::array<char, 16 << 20> block;
  const std::map<int, std::function<void()>> endings{
      {3, [] { std::exit(3); }}, {7, [] { shmem_global_exit(7); }}, {1, [] { shmem_p(&global_word, 1, 2); }}};
  for (const auto& [status, end] : endings) {
    launch(2, [&end = end](int, const Line& line) {
      line.signal();
      line.await_signal();
      shmem_putmem_nbi(block.data(), block.data(), block.size(), 1);
      end();
    });
    for (const Child& each : pes) each.await_signal();
    pes.back().stop();
    pes.front().signal();
    EXPECT_EQ(pes.front().succeeds().message(), "the child's status is " + std::to_string(status << 8));
  }
}

TEST_P(Pes, AGoodExitFinishesItsPutsAndLeavesUnreadMessagesBehind) {
  static std::array<char, 16 << 20> block;
  launch(2, [](int pe, const Line&) {
    if (pe == 1) {
      shmem_finalize();
      EXPECT_EQ(block.back(), 1);
      return;
    }
    block.back() = 1;
    // The other PE takes no part in these.
    for (int i = 0; i < 100; ++i)
      EXPECT_EQ(shmem_broadcastmem(SHMEM_TEAM_WORLD, block.data(), block.data(), 1000, 0), 0);
    shmem_putmem_nbi(block.data(), block.data(), block.size(), 1);
    std::exit(HasFailure() ? 1 : 0);
  });
  expect_success();
}

TEST_P(Pes, LocalHeapsAreMappedAndBadInputIsRefused) {
  setenv("SHMEM_SYMMETRIC_SIZE", " 1.5 MiB\n", 1);
  launch(2, [](int pe, const Line&) {
    const bool mapped = GetParam() == std::string("shm");
    auto* all = static_cast<char*>(shmem_malloc(3 << 19));
    EXPECT_EQ(shmem_ptr(all, 1 - pe) != nullptr, mapped);
    EXPECT_EQ(shmem_team_n_pes(SHMEM_TEAM_SHARED), mapped ? 2 : 1);
    EXPECT_EQ(shmem_malloc(1), nullptr);
    EXPECT_EQ(shmem_malloc(0), nullptr);
    EXPECT_EQ(shmem_calloc(SIZE_MAX / 2, 4), nullptr);
    long local = 0;
    EXPECT_EQ(shmemx_try_putmem(SHMEM_CTX_DEFAULT, &local, all, 8, 0), SHMEMX_INVALID);
    EXPECT_EQ(shmemx_try_getmem(SHMEM_CTX_DEFAULT, &local, all + (3 << 19) - 4, 8, 0), SHMEMX_INVALID);
    EXPECT_EQ(shmemx_try_getmem(SHMEM_CTX_DEFAULT, &local, all, 8, 2), SHMEMX_INVALID);
    EXPECT_EQ(shmemx_try_getmem(SHMEM_CTX_INVALID, &local, all, 8, 0), SHMEMX_INVALID);
    EXPECT_EQ(shmemx_try_long_atomic_fetch(SHMEM_CTX_DEFAULT, &local, reinterpret_cast<long*>(all + 4), 0),
              SHMEMX_INVALID);
    EXPECT_EQ(shmemx_try_signal_wait_until(nullptr, &global_signal, SHMEM_CMP_NE, 0, 0, 1'000'000),
              SHMEMX_TIMED_OUT);
    shmem_fence();
    EXPECT_EQ(profiled_fences, 1);
    shmem_free(all);
    // Freed neighbours join up again.
    std::array<void*, 3> thirds{};
    for (void*& third : thirds) third = shmem_malloc(1 << 19);
    for (const std::size_t i : {0, 2, 1}) shmem_free(thirds.at(i));
    EXPECT_EQ(shmem_malloc(3 << 19), all);
  });
  expect_success();
  unsetenv("SHMEM_SYMMETRIC_SIZE");
}

TEST_P(Pes, ConstGlobalsCanBeReadAndNotWritten) {
  static const std::array<long, 3> numbers{5, 6, 7};
  // It holds an address, and so lies where the loader writes and then protects.
  static const struct {
    const long* pointer;
    long number;
  } relocated{&global_word, 8};
  launch(2, [](int pe, const Line&) {
    for (const int target : {pe, 1 - pe}) {
      std::array<long, 2> ends{};
      shmem_iget(ends.data(), numbers.data(), 1, 2, 2, target);
      EXPECT_EQ(ends, (std::array{5L, 7L}));
      for (const long* constant : {&numbers[1], &relocated.number}) {
        EXPECT_TRUE(shmem_addr_accessible(constant, target));
        EXPECT_EQ(shmem_g(constant, target), *constant);
        EXPECT_EQ(shmem_atomic_fetch(constant, target), *constant);
        auto* const forced = const_cast<long*>(constant);
        EXPECT_EQ(shmemx_try_putmem(SHMEM_CTX_DEFAULT, forced, ends.data(), 8, target), SHMEMX_INVALID);
        EXPECT_EQ(shmemx_try_long_atomic_add(SHMEM_CTX_DEFAULT, forced, 1, target), SHMEMX_INVALID);
      }
    }
  });
  expect_success();
}

TEST_P(Pes, TheVectorWaitsTakeConstValues) {
  launch(1, [](int, const Line&) {
    const long value = 0;
    std::size_t index = 1;
    shmem_wait_until_all_vector(&global_word, 1, nullptr, SHMEM_CMP_EQ, &value);
    EXPECT_EQ(shmem_wait_until_any_vector(&global_word, 1, nullptr, SHMEM_CMP_EQ, &value), 0);
    EXPECT_EQ(shmem_wait_until_some_vector(&global_word, 1, &index, nullptr, SHMEM_CMP_EQ, &value), 1);
    EXPECT_EQ(shmem_test_all_vector(&global_word, 1, nullptr, SHMEM_CMP_EQ, &value), 1);
    EXPECT_EQ(shmem_test_any_vector(&global_word, 1, nullptr, SHMEM_CMP_EQ, &value), 0);
    EXPECT_EQ(shmem_test_some_vector(&global_word, 1, &index, nullptr, SHMEM_CMP_EQ, &value), 1);
  });
  expect_success();
}

TEST_P(Pes, ALockWhoseHolderHasDiedEndsTheJobThoughTheDeathIsAcknowledged) {
  testing::internal::CaptureStderr();
  launch(3, [](int pe, const Line& line) {
    if (pe == 2) shmem_set_lock(&global_word);
    shmem_barrier_all();
    line.signal();
    if (pe == 2) pause();
    while (shmemx_failed_pes(nullptr, 0) == 0) std::this_thread::sleep_for(1ms);
    shmem_set_lock(&global_word);
    _exit(0);
  });
  for (const Child& each : pes) each.await_signal();
  pes.pop_back();
  for (Child& each : pes) EXPECT_STREQ(each.succeeds().message(), "the child's status is 256");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("shmem_set_lock on PE . cannot go on: PE 2 has died"));
}

TEST(DeviceHeader, HasKernelsLoadedBeforeAnyRuns) { EXPECT_NE(std::getenv("CUDA_MODULE_LOADING"), nullptr); }

TEST_P(Pes, OneThatCannotStartKeepsNoOtherWaiting) {
  Meeting meeting;
  testing::internal::CaptureStderr();
  for (int pe = 0; pe < 2; ++pe) {
    pes.emplace_back([&](const Line&) {
      if (pe == 1) setenv("SENNIT_LINKS", "pigeon", 1);
      EXPECT_NE(meeting.join(pe, 2), SHMEMX_OK);
    });
  }
  expect_success();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr("PE 1 could not start"), HasSubstr("pigeon")));
}

// Once the others have heard, one of them may exit and the launcher kill the rest.
TEST_P(Pes, OneThatCannotStartSaysWhyBeforeTheOthersHear) {
  testing::internal::CaptureStderr();
  pes.emplace_back([](const Line&) {
    setenv("SENNIT_LINKS", "pigeon", 1);
    (void)shmemx_init_with(
        1, 2, [](const void*, void*, std::size_t, void*) -> int { _exit(0); }, nullptr);
    ADD_FAILURE() << "it took no part in the exchange";
  });
  expect_success();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("pigeon"));
}

}  // namespace
}  // namespace sennit::test

// What a PE says when it waits for long.

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "shmem/pes.hpp"

namespace sennit::test {
namespace {

long awaited_word;

class Stalls : public Pes {
 protected:
  Stalls() {
    setenv("SENNIT_LOG", "warn", 1);
    setenv("SENNIT_STALL_WARNING", "0.02 s 30 ms", 1);
    dup2(log_, STDERR_FILENO);
  }
  ~Stalls() override {
    unsetenv("SENNIT_STALL_WARNING");
    dup2(stderr_, STDERR_FILENO);
    close(stderr_);
    close(log_);
  }

  [[nodiscard]] std::string logged() const {
    std::ifstream file("/proc/self/fd/" + std::to_string(log_));
    return {std::istreambuf_iterator<char>(file), {}};
  }

  /// Returns the first line that has `text`.
  [[nodiscard]] std::string await_line(const std::string& text) const {
    for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
      std::istringstream lines(logged());
      for (std::string line; std::getline(lines, line);) {
        if (line.find(text) != std::string::npos) return line;
      }
      std::this_thread::sleep_for(1ms);
    }
    ADD_FAILURE() << "no \"" << text << "\" in:\n" << logged();
    return {};
  }

  /// PE 0 must say `text` once, though it waits for several times as long.
  void expect_report(const std::string& text) const {
    const std::string said = "PE 0 has waited 0.05 s " + text;
    EXPECT_THAT(await_line(said),
                testing::HasSubstr("`sennit inspect " + std::to_string(pes.front().pid()) + "`"));
    std::this_thread::sleep_for(150ms);
    const std::string all = logged();
    EXPECT_EQ(all.find(said), all.rfind(said)) << all;
    EXPECT_THAT(all, testing::Not(testing::HasSubstr("no progress for")));
  }

  /// Both PEs run `before`. PE 0 then runs `waiter`, and PE 1 runs `latecomer` once that has been reported.
  void expect_report(
      const std::string& text, void (*waiter)(), void (*latecomer)(), void (*before)() = [] {}) {
    launch(2, [&](int pe, const Line& line) {
      before();
      line.signal();
      line.await_signal();
      pe == 0 ? waiter() : latecomer();
    });
    for (const Child& each : pes) each.await_signal();
    pes.front().signal();
    expect_report(text);
    pes.back().signal();
    expect_success();
  }

 private:
  int stderr_ = dup(STDERR_FILENO);
  int log_ = [] {
    const int file = memfd_create("log", 0);
    fcntl(file, F_SETFL, O_APPEND);
    return file;
  }();
};
INSTANTIATE_TEST_SUITE_P(, Stalls, testing::Values("shm", "tcp"),
                         [](const auto& each) { return each.param; });

TEST_P(Stalls, AWaitOnAVariableIsReported) {
  expect_report(
      "in shmem_long_wait_until for another PE to change the variable at 0x",
      [] { shmem_long_wait_until(&awaited_word, SHMEM_CMP_NE, 0); }, [] { shmem_p(&awaited_word, 1, 0); });
}

TEST_P(Stalls, ABarrierNamesTheLatePe) {
  expect_report("in a barrier or collective for PE 1,", shmem_barrier_all, shmem_barrier_all);
}

TEST_P(Stalls, ACollectiveNamesTheLatePe) {
  const auto sum = [] { EXPECT_EQ(shmem_sum_reduce(SHMEM_TEAM_WORLD, &awaited_word, &awaited_word, 1), 0); };
  expect_report("in a barrier or collective for PE 1,", sum, sum);
}

TEST_P(Stalls, FinalizingNamesTheLatePe) {
  expect_report("in shmem_finalize for PE 1,", shmem_finalize, shmem_finalize);
}

TEST_P(Stalls, ALockNamesThePeAhead) {
  expect_report(
      "in shmem_set_lock for PE 1,", [] { shmem_set_lock(&awaited_word); },
      [] { shmem_clear_lock(&awaited_word); },
      [] {
        if (shmem_my_pe() == 1) shmem_set_lock(&awaited_word);
      });
}

TEST_P(Stalls, AGetNamesAStoppedPe) {
  launch(2, [](int pe, const Line& line) {
    line.signal();
    line.await_signal();
    EXPECT_EQ(shmem_g(&awaited_word, 1 - pe), 0);
  });
  for (const Child& each : pes) each.await_signal();
  pes.back().stop();
  for (const Child& each : pes) each.signal();
  expect_report("for its puts, gets or atomics to be done by PE 1,");
  pes.back().resume();
  expect_success();
}

TEST_P(Stalls, TheStartIsReported) {
  Meeting meeting;
  for (int pe = 0; pe < 2; ++pe) {
    pes.emplace_back([&](const Line& line) {
      if (pe == 1) line.await_signal();
      ASSERT_EQ(meeting.join(pe, 2), SHMEMX_OK);
      shmem_finalize();
    });
  }
  expect_report("at start-up for the other PEs");
  pes.back().signal();
  expect_success();
}

TEST_P(Stalls, APeThatMakesNoCallsStillLogsADeath) {
  launch(2, [](int, const Line& line) {
    line.signal();
    pause();
  });
  for (const Child& each : pes) each.await_signal();
  pes.pop_back();
  EXPECT_THAT(await_line("PE 0 has learnt"), testing::HasSubstr("that PE 1 has died"));
}

}  // namespace
}  // namespace sennit::test

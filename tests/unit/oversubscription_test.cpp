#include "runtime/oversubscription.hpp"

#include <gtest/gtest.h>

#include "runtime/driver.hpp"

namespace sennit::detail {
namespace {

/// A thread that polls in vain, in made-up time.
struct Spinner {
  Oversubscription oversubscription{Driver::spin_before_sleep};
  Time now = Time{} + 1h;
  Time last_work = now;

  void yield(Duration cost) {
    oversubscription.note_yield(now, now + cost);
    now += cost;
  }
  Duration spin_until_it_may_yield() {
    const Time start = now;
    while (!oversubscription.has_waited(now, last_work) && now - start < 1ms) now += 10ns;
    return now - start;
  }
};

TEST(Oversubscription, OutlastsAFewYieldsThatNobodyTakes) {
  Spinner spinner;
  spinner.yield(300ns);
  EXPECT_FALSE(spinner.oversubscription.present());
  spinner.yield(10us);
  for (int yields = 0; yields < 4; ++yields) {
    EXPECT_TRUE(spinner.oversubscription.present());
    spinner.yield(300ns);
  }
  EXPECT_FALSE(spinner.oversubscription.present());
}

TEST(Oversubscription, IsForgottenByAThreadThatStopsYielding) {
  Spinner spinner;
  spinner.yield(10us);
  spinner.oversubscription.age(spinner.now + 100us);
  EXPECT_TRUE(spinner.oversubscription.present());
  spinner.oversubscription.age(spinner.now + 2ms);
  EXPECT_FALSE(spinner.oversubscription.present());
}

TEST(Oversubscription, BesideABusyProgramEachAnswerIsAwaited) {
  Spinner spinner;
  spinner.yield(3ms);
  for (int answers = 0; answers < 100; ++answers) {
    spinner.now += 10us;
    ASSERT_FALSE(spinner.oversubscription.has_waited(spinner.now, spinner.last_work));
    spinner.last_work = spinner.now;
  }
}

TEST(Oversubscription, OneLongStopDoesNotMakeAThreadKeepItsCore) {
  Spinner spinner;
  spinner.yield(10s);
  EXPECT_LE(spinner.spin_until_it_may_yield(), 50us);
}

TEST(Oversubscription, RanksThatShareACoreStopSpinningAfterAHiccup) {
  constexpr int others = 63;
  Spinner spinner;
  spinner.yield(10ms);
  Duration spin{};
  // All behave alike, so a yield lasts for a switch and a spin of each of the others.
  for (int turns = 0; turns < 20; ++turns) {
    spin = spinner.spin_until_it_may_yield();
    spinner.yield(others * (2us + spin));
  }
  EXPECT_LT(spin, 3us);
}

}  // namespace
}  // namespace sennit::detail

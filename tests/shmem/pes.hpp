#pragma once

#include <gmock/gmock.h>

#include "shmem/meeting.hpp"
#include "support/child.hpp"

namespace sennit::test {

/// PEs in forked processes, on the link that is the parameter.
class Pes : public testing::TestWithParam<const char*> {
 protected:
  Pes() {
    setenv("SENNIT_LINKS", GetParam(), 1);
    setenv("SENNIT_INTERFACES", "lo", 1);
    setenv("SENNIT_LOG", "error", 1);
  }

  void launch(int count, const std::function<void(int, const Line&)>& body) {
    pes.clear();
    Meeting meeting;
    for (int pe = 0; pe < count; ++pe) {
      pes.emplace_back([&](const Line& line) {
        ASSERT_EQ(meeting.join(pe, count), SHMEMX_OK);
        body(pe, line);
        shmem_finalize();
      });
    }
  }

  void expect_success() {
    for (Child& each : pes) EXPECT_TRUE(each.succeeds());
  }

  /// The last PE dies once all are ready, and the others then go on to `body`.
  void after_a_death(int count, const std::function<void(int, long*)>& body) {
    launch(count, [&](int pe, const Line& line) {
      auto* word = static_cast<long*>(shmem_calloc(2, sizeof(long)));
      line.signal();
      line.await_signal();
      body(pe, word);
    });
    for (const Child& each : pes) each.await_signal();
    pes.back().kill();
    pes.pop_back();
    // PE 0 last, since it may end the others.
    std::for_each(pes.rbegin(), pes.rend(), [](const Child& each) { each.signal(); });
  }

  std::list<Child> pes;
};

}  // namespace sennit::test

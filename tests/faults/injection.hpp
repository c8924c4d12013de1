#pragma once

// Makes this process's system calls and allocations fail.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sennit::test {

/// One way of coming to one call. It is the same in every fork of a process.
struct Site {
  const char* call = nullptr;
  const void* caller = nullptr;
  /// The stack's depth tells the paths to a caller apart, at far less cost than a backtrace.
  std::ptrdiff_t depth = 0;
  int step = 0;

  friend bool operator==(const Site&, const Site&) = default;
};

struct Fault {
  Site site{};
  bool in_any_step = false;
  int error = 0;
  int spared = 0;           ///< So many visits to the site succeed first,
  int times = 1;            ///< and then so many fail.
  bool everywhere = false;  ///< At any site of the call.
};

/// What the injection has seen. It lies in memory that the test shares.
struct Observations {
  struct Visited {
    Site site;
    int visits;
  };

  std::array<Visited, 1 << 14> sites;  ///< Only if there is no fault to inject.
  std::size_t site_count;
  std::atomic<int> failures;
  int step;  ///< These two are of the first failure.
  std::array<void*, 32> backtrace;
};

/// In between, all calls of all threads are taken for the library's.
void begin_injection(const Fault& fault, Observations& observations);
void end_injection();
void enter_step(int step);

/// Measures this thread's depths from here on, so that they do not depend on who has called the library.
[[gnu::noinline]] void mark_stack();

/// sysconf(3) gives this from now on.
void pretend_page_size(long size);

}  // namespace sennit::test

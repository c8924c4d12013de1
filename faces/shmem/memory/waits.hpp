#pragma once

// Waits and tests on this PE's own variables.

#include "spinning.hpp"

namespace sennit::shmem {

template <typename T>
bool compares(T value, int cmp, T other) {
  switch (cmp) {
    case SHMEM_CMP_EQ: return value == other;
    case SHMEM_CMP_NE: return value != other;
    case SHMEM_CMP_GT: return value > other;
    case SHMEM_CMP_GE: return value >= other;
    case SHMEM_CMP_LT: return value < other;
    default: return value <= other;
  }
}

Outcome check_wait(const void* variables, int cmp);
/// For report_stall().
std::string describe_wait(const char* routine, const void* variables, int pe);
/// A different one each time, so that no variable is passed over for ever.
std::size_t pick_start(std::size_t count);

template <typename T>
struct WaitSet {
  const char* routine;
  T* variables;
  std::size_t count;
  const int* excluded;
  int cmp;
  const T* values;
  std::size_t value_stride;

  void wait_until_all() const {
    std::size_t next = 0;
    wait([&] { return (next = first_unmet(next)) == count; });
  }
  [[nodiscard]] std::size_t wait_until_any() const {
    std::size_t found = SIZE_MAX;
    if (!empty()) wait([&] { return (found = any_met()) != SIZE_MAX; });
    return found;
  }
  std::size_t wait_until_some(std::size_t* indices) const {
    std::size_t found = 0;
    if (!empty()) wait([&] { return (found = all_met(indices)) > 0; });
    return found;
  }

  [[nodiscard]] int test_all() const {
    return test([&] { return first_unmet(0) == count; });
  }
  [[nodiscard]] std::size_t test_any() const {
    std::size_t found = SIZE_MAX;
    if (!empty()) test([&] { return (found = any_met()) != SIZE_MAX; });
    return found;
  }
  std::size_t test_some(std::size_t* indices) const {
    std::size_t found = 0;
    if (!empty()) test([&] { return (found = all_met(indices)) > 0; });
    return found;
  }

  [[nodiscard]] bool includes(std::size_t i) const { return excluded == nullptr || excluded[i] == 0; }
  [[nodiscard]] bool is_met(std::size_t i) const {
    return includes(i) && compares(std::atomic_ref(variables[i]).load(std::memory_order_acquire), cmp,
                                   values[i * value_stride]);
  }
  [[nodiscard]] bool empty() const {
    return count == 0 ||
           (excluded != nullptr && std::find(excluded, excluded + count, 0) == excluded + count);
  }
  [[nodiscard]] std::size_t first_unmet(std::size_t from) const {
    while (from < count && (!includes(from) || is_met(from))) ++from;
    return from;
  }
  [[nodiscard]] std::size_t any_met() const {
    for (std::size_t i = pick_start(count), left = count; left > 0; --left, i = i + 1 < count ? i + 1 : 0) {
      if (is_met(i)) return i;
    }
    return SIZE_MAX;
  }
  std::size_t all_met(std::size_t* indices) const {
    std::size_t found = 0;
    for (std::size_t i = 0; i < count; ++i) {
      if (is_met(i)) indices[found++] = i;
    }
    return found;
  }

  template <typename Done>
  [[gnu::noinline]] void wait(Done done) const {
    must(check_wait(variables, cmp), routine);
    Job& it = job();
    must(spin_until(
             it, done, [&] { return it.failures.unacknowledged(); },
             [&] { return describe_wait(routine, variables, SHMEMX_ANY_PE); }),
         routine);
  }
  /// The caller may be testing in a loop, which must make progress and must not outlast a dead PE.
  template <typename Done>
  [[gnu::noinline]] bool test(Done done) const {
    must(check_wait(variables, cmp), routine);
    if (done()) return true;
    job().progress();
    const Outcome failure = job().failures.unacknowledged();
    if (done()) return true;
    must(failure, routine);
    return false;
  }
};

std::uint64_t fetch_signal(const std::uint64_t* signal, const char* routine);
std::uint64_t await_signal(std::uint64_t* signal, int cmp, std::uint64_t value, const char* routine);

}  // namespace sennit::shmem

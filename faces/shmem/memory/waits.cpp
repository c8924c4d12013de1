#include "memory/waits.hpp"

#include <fmt/format.h>

#include <random>

namespace sennit::shmem {
namespace {

Outcome try_await_signal(std::uint64_t& seen, std::uint64_t* signal, int cmp, std::uint64_t value, int pe,
                         std::uint64_t nanoseconds, const char* routine) {
  Job& it = job();
  if (const Outcome valid = check_wait(signal, cmp); !valid) return valid;
  if (pe < SHMEMX_ANY_PE || pe >= it.size) return invalid("there is no such PE", pe);
  const auto done = [&] {
    return compares(seen = std::atomic_ref(*signal).load(std::memory_order_acquire), cmp, value);
  };
  const Clock::time_point start = nanoseconds != SHMEMX_FOREVER ? Clock::now() : Clock::time_point{};
  const auto obstacle = [&] {
    const Outcome alive = pe == SHMEMX_ANY_PE ? it.failures.unacknowledged() : it.check(pe);
    const bool late =
        nanoseconds != SHMEMX_FOREVER && std::cmp_greater_equal((Clock::now() - start) / 1ns, nanoseconds);
    return alive && late ? Outcome{SHMEMX_TIMED_OUT} : alive;
  };
  return spin_until(it, done, obstacle, [&] { return describe_wait(routine, signal, pe); });
}

}  // namespace

Outcome check_wait(const void* variables, int cmp) {
  if (cmp < SHMEM_CMP_EQ || cmp > SHMEM_CMP_LE) return invalid("cmp is not one of the SHMEM_CMP_ constants");
  const Segment& device = job().device_heap;
  return device.on_gpu && device.holds(variables, 1) ? invalid("only a kernel can wait on GPU memory")
                                                     : Outcome();
}

std::string describe_wait(const char* routine, const void* variables, int pe) {
  return fmt::format("in {} for {} to change the variable at {}", routine,
                     pe == SHMEMX_ANY_PE ? "another PE" : fmt::format("PE {}", pe), variables);
}

std::size_t pick_start(std::size_t count) {
  thread_local std::minstd_rand random;
  return random() % count;
}

std::uint64_t fetch_signal(const std::uint64_t* signal, const char* routine) {
  must(check_wait(signal, SHMEM_CMP_EQ), routine);
  job().progress();
  must(job().failures.unacknowledged(), routine);
  return std::atomic_ref(*const_cast<std::uint64_t*>(signal)).load();
}

std::uint64_t await_signal(std::uint64_t* signal, int cmp, std::uint64_t value, const char* routine) {
  std::uint64_t seen = 0;
  must(try_await_signal(seen, signal, cmp, value, SHMEMX_ANY_PE, SHMEMX_FOREVER, routine), routine);
  return seen;
}

}  // namespace sennit::shmem

int shmemx_try_signal_wait_until(uint64_t* value, uint64_t* sig_addr, int cmp, uint64_t cmp_value, int pe,
                                 uint64_t nanoseconds) {
  std::uint64_t seen = 0;
  const int status = report(
      sennit::shmem::try_await_signal(seen, sig_addr, cmp, cmp_value, pe, nanoseconds, __func__), __func__);
  if (value != nullptr) *value = seen;
  return status;
}

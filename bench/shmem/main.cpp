// sennit-shmem-bench and sennit-oshmem-bench: the same standard calls between two pinned PEs, on two
// libraries.

#include <shmem.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "measure/payload.hpp"
#include "measure/pinning.hpp"
#include "measure/stopwatch.hpp"

namespace bench {
namespace {

/// The mean nanoseconds of a step. PE 0 decides when to stop, and both take the same number.
template <typename Step>
double time_steps(double seconds, long* verdict, Step step) {
  double mean = 0;
  for (long steps = 16; steps > 0;) {
    shmem_barrier_all();
    const Stopwatch watch;
    for (long i = 0; i < steps; ++i) step();
    const double taken = watch.seconds();
    mean = 1e9 * taken / static_cast<double>(steps);
    *verdict = taken < seconds / 2 ? 2 * steps : 0;
    shmem_barrier_all();
    steps = shmem_long_g(verdict, 0);
  }
  return mean;
}

double measure(const std::string& which, std::size_t size, double seconds) {
  const bool leads = shmem_my_pe() == 0;
  auto* const words = static_cast<long*>(shmem_calloc(64, sizeof(long)));
  auto* const target = static_cast<std::byte*>(shmem_align(4096, size));
  auto* const source = static_cast<std::byte*>(shmem_align(4096, size));
  fill_payload({source, size}, 1);
  if (which == "barrier") return time_steps(seconds, words, shmem_barrier_all);
  if (which == "fetch-add") {
    long expected = 0;
    return time_steps(seconds, words, [&] {
      if (leads && shmem_long_atomic_fetch_add(&words[32], 1, 1) != expected++) shmem_global_exit(1);
    });
  }
  const double mean = time_steps(seconds, words, [&] {
    if (leads) shmem_putmem(target, source, size, 1), shmem_quiet();
  });
  if (!leads) check_payload({target, size}, 1);
  return mean;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::string which;
  std::size_t size = 8;
  double seconds = 0.2;
  unsigned timeout = 60;
  CLI::App app("Times OpenSHMEM between two PEs. A put includes its quiet.");
  app.add_option("case", which)->required()->check(CLI::IsMember({"fetch-add", "put", "barrier"}));
  app.add_option("--size", size, "The bytes of a put")->check(CLI::Range(1, 64 << 20));
  app.add_option("--seconds", seconds)->check(CLI::PositiveNumber);
  app.add_option("--timeout", timeout);
  CLI11_PARSE(app, argc, argv);

  alarm(timeout);
  shmem_init();
  if (shmem_n_pes() != 2) return std::cerr << "it needs two PEs\n", 2;
  bench::pin_to(bench::first_two_cores().at(static_cast<std::size_t>(shmem_my_pe())));
  const double mean = bench::measure(which, size, seconds);
  if (shmem_my_pe() == 0)
    std::cout << "case=" << which << " size=" << size << " value=" << mean << " unit=ns" << std::endl;
  shmem_finalize();
}

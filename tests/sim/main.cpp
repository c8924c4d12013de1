// Runs the real engine and TCP framing for many endpoints in one thread, or else the reliable-datagram
// layer, from seeds. See docs/testing.md.

#include <unistd.h>

#include <csignal>
#include <string>

#include "sim/collectives/groups.hpp"
#include "sim/datagram_world.hpp"
#include "sim/programs/job.hpp"
#include "sim/world.hpp"

namespace {

std::array<char, 80> crash_text;

void on_crash(int number) {
  [[maybe_unused]] const ssize_t written =
      write(STDOUT_FILENO, crash_text.data(), std::strlen(crash_text.data()));
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

int main(int argc, char** argv) {
  using sennit::sim::World;
  const std::string_view mode = argc == 4 ? argv[3] : "";
  std::uint64_t short_sends = 0;
  const auto run = [&](std::uint64_t seed, bool verbose) {
    if (mode == "collectives") return sennit::sim::run_collectives(seed, verbose);
    if (mode == "incast") return sennit::sim::run_incast(seed, verbose);
    if (mode != "programs")
      return mode == "datagrams" ? sennit::sim::run_datagrams(seed, verbose) : World(seed, verbose).run();
    const sennit::sim::Verdict verdict = sennit::sim::run_job(seed, verbose);
    short_sends += verdict.short_sends;
    return verdict.fingerprint;
  };
  if (argc != 3 && mode != "datagrams" && mode != "incast" && mode != "resume" && mode != "programs" &&
      mode != "collectives" && mode != "scale") {
    fmt::print(stderr,
               "usage: sennit-sim FIRST_SEED COUNT [datagrams|incast|programs|collectives|resume]\n       "
               "sennit-sim "
               "MEMBERS PER_HOST scale\nA count of 1 also tells what happens.\n");
    return 2;
  }
  const std::uint64_t first = std::stoull(argv[1]);
  const std::uint64_t count = std::stoull(argv[2]);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  if (mode == "scale") {
    sennit::sim::measure_all_reduce(first, count);
    return 0;
  }
  sennit::sim::Wires::Cuts cuts;
  sennit::sim::Wires::tally = &cuts;
  sennit::sim::Network::resuming = mode == "resume";
  for (const int number : {SIGSEGV, SIGABRT, SIGALRM}) std::signal(number, on_crash);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    *fmt::format_to(crash_text.data(), "seed {}: crashed or hung\n", seed) = '\0';
    alarm(30);
    try {
      const std::uint64_t fingerprint = run(seed, count == 1);
      sennit::sim::require(seed % 20 != 0 || run(seed, false) == fingerprint, "it did not replay");
    } catch (const std::exception& broken) {
      fmt::print("seed {}: {}\nReplay it with: sennit-sim {} 1 {}\n", seed, broken.what(), seed, mode);
      return 1;
    }
  }
  if (mode == "programs" && count >= 100 && short_sends == 0) {
    fmt::print("no message took the short path\n");
    return 1;
  }
  if (mode == "resume") {
    fmt::print("connections cut: {} in a first handshake, {} in a resume's, {} after it\n",
               cuts.in_first_hello, cuts.in_later_hello, cuts.in_stream);
    if (count >= 100 && std::min({cuts.in_first_hello, cuts.in_later_hello, cuts.in_stream}) == 0) return 1;
  }
  fmt::print("{} seeds from {} kept every promise\n", count, first);
}

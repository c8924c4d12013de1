// Runs the real engine and TCP framing for many endpoints in one thread, or else the reliable-datagram
// layer, from seeds. See docs/testing.md.

#include <unistd.h>

#include <csignal>
#include <string>

#include "sim/datagram_world.hpp"
#include "sim/world.hpp"

namespace {

std::array<char, 80> crash_note;

void on_crash(int number) {
  [[maybe_unused]] const ssize_t written =
      write(STDOUT_FILENO, crash_note.data(), std::strlen(crash_note.data()));
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

int main(int argc, char** argv) {
  using sennit::sim::World;
  const bool datagrams = argc == 4 && argv[3] == std::string_view("datagrams");
  const auto run = [&](std::uint64_t seed, bool verbose) {
    return datagrams ? sennit::sim::run_datagrams(seed, verbose) : World(seed, verbose).run();
  };
  if (argc != 3 && !datagrams) {
    fmt::print(stderr,
               "usage: sennit-sim FIRST_SEED COUNT [datagrams]\nA count of 1 also tells what happens.\n");
    return 2;
  }
  const std::uint64_t first = std::stoull(argv[1]);
  const std::uint64_t count = std::stoull(argv[2]);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const int number : {SIGSEGV, SIGABRT, SIGALRM}) std::signal(number, on_crash);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    *fmt::format_to(crash_note.data(), "seed {}: crashed or hung\n", seed) = '\0';
    alarm(30);
    try {
      const std::uint64_t fingerprint = run(seed, count == 1);
      sennit::sim::require(seed % 20 != 0 || run(seed, false) == fingerprint, "it did not replay");
    } catch (const std::exception& broken) {
      fmt::print("seed {}: {}\nReplay it with: sennit-sim {} 1{}\n", seed, broken.what(), seed,
                 datagrams ? " datagrams" : "");
      return 1;
    }
  }
  fmt::print("{} seeds from {} kept every promise\n", count, first);
}

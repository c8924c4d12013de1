// Runs the real engine and TCP framing for many endpoints in one thread, from seeds. See docs/testing.md.

#include <unistd.h>

#include <csignal>
#include <string>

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
  if (argc != 3) {
    fmt::print(stderr, "usage: sennit-sim FIRST_SEED COUNT\nA count of 1 also tells what happens.\n");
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
      const std::uint64_t fingerprint = World(seed, count == 1).run();
      sennit::sim::require(seed % 20 != 0 || World(seed, false).run() == fingerprint, "it did not replay");
    } catch (const std::exception& broken) {
      fmt::print("seed {}: {}\nReplay it with: sennit-sim {} 1\n", seed, broken.what(), seed);
      return 1;
    }
  }
  fmt::print("{} seeds from {} kept every promise\n", count, first);
}

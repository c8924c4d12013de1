#include "bench/process.hpp"

#include <unistd.h>

#include <cmath>
#include <csignal>
#include <string_view>

#include "bench/session.hpp"

namespace cli {
namespace {

[[noreturn]] void give_up(int /*signal*/) {
  constexpr std::string_view kMessage =
      "sennit: the other side has stopped answering. If it is only slow, raise --timeout\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(static_cast<int>(Exit::no_peer));
}

}  // namespace

Measurer::Measurer(const std::function<void()>& body)
    : Child([&] {
        try {
          body();
        } catch (const sennit::Error& error) {
          if (is_departure(error)) _exit(static_cast<int>(Exit::no_peer));
          throw;
        }
      }) {}

Watchdog::Watchdog(double seconds) {
  std::signal(SIGALRM, give_up);
  alarm(static_cast<unsigned>(std::ceil(seconds)));
}

Watchdog::~Watchdog() { alarm(0); }

}  // namespace cli

#include "base/os/fd.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <bit>
#include <system_error>

namespace sennit::detail {
namespace {

// A bit for each descriptor that an Fd owns, up to the kernel's default fs.nr_open.
constexpr std::size_t word_bits = 64;
std::array<std::atomic<std::uint64_t>, (1 << 20) / word_bits> owned_descriptors;

/// Replaces each with a dead socket, so that a stray use of the parent's endpoint hits no other file.
void let_go_in_child() {
  const int dead = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  for (std::size_t word = 0; word < owned_descriptors.size(); ++word) {
    if (owned_descriptors[word].load(std::memory_order_relaxed) == 0) continue;
    for (std::uint64_t bits = owned_descriptors[word].exchange(0); bits != 0; bits &= bits - 1) {
      const int fd = static_cast<int>(word * word_bits) + std::countr_zero(bits);
      if (dup3(dead, fd, O_CLOEXEC) < 0) ::close(fd);
    }
  }
  ::close(dead);
}

void note_owned(int fd, bool is_owned) {
  const auto index = static_cast<std::size_t>(fd);
  if (index / word_bits >= owned_descriptors.size()) return;
  const std::uint64_t bit = 1ULL << index % word_bits;
  is_owned ? owned_descriptors[index / word_bits] |= bit : owned_descriptors[index / word_bits] &= ~bit;
}

[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, let_go_in_child);

/// Callers report a failure after its descriptors have gone, so this leaves errno as it was.
void close_quietly(int fd) {
  const int error = errno;
  ::close(fd);
  errno = error;
}

int avoid_standard_streams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close_quietly(fd);
  return moved;
}

}  // namespace

Fd::Fd(int fd) : fd_(avoid_standard_streams(fd)) { note_owned(fd_, true); }

Fd::~Fd() {
  if (fd_ < 0) return;
  note_owned(fd_, false);
  close_quietly(fd_);
}

Fd spare_descriptor() { return Fd(eventfd(0, EFD_CLOEXEC)); }

int count_free_descriptors(int most) {
  const Fd lowest = spare_descriptor();
  if (!lowest) return errno == EMFILE ? 0 : most;
  // One at a time: taking them all would fail the program's other threads.
  int count = 1;
  for (int last = lowest.get(); count < most; ++count) {
    const Fd next(fcntl(lowest.get(), F_DUPFD_CLOEXEC, last + 1));
    if (!next) break;
    last = next.get();
  }
  return count;
}

Status system_failure(std::string_view doing, int error) {
  const char* cure = error == EMFILE ? " (raise the limit with `ulimit -n`)" : "";
  return {Errc::no_resources,
          fmt::format("cannot {}: {}{}", doing, std::generic_category().message(error), cure)};
}

}  // namespace sennit::detail

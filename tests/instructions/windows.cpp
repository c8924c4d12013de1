// Sends windows of 8-byte messages through the provider, and has callgrind dump what each half of each
// window cost. Both endpoints are in this thread, so no call ever waits.

#include <valgrind/callgrind.h>

#include <array>
#include <numeric>
#include <stdexcept>
#include <string>

#include "support/fabric.hpp"

namespace sennit::test {
namespace {

constexpr std::size_t window = 64;
constexpr std::uint64_t tag = 1;
constexpr std::uint64_t ignore = std::uint64_t{3} << 32;  // As an MPI's receives have.

/// The dump is labelled "NAME MESSAGES".
void count(const char* name, const auto& work) {
  const std::string label = name + (' ' + std::to_string(window));
  CALLGRIND_ZERO_STATS;
  work();
  CALLGRIND_DUMP_STATS_AT(label.c_str());
}

class Pair {
 public:
  Pair() {
    check(fi_trecv(receiver_.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, tag, ignore, nullptr));
    check(fi_tinject(sender_.ep, nullptr, 0, to_receiver_, tag));
    receiver_.next(sender_);
  }

  void move_window(std::uint64_t first) {
    std::iota(sent_.begin(), sent_.end(), first);
    count("send", [&] { send(); });
    count("receive", [&] { receive(); });
    if (received_ != sent_) throw std::runtime_error("the messages did not arrive as they were sent");
    // The sender takes in the credit that came back.
    if (fi_cq_read(sender_.cq, entries_.data(), window) != -FI_EAGAIN)
      throw std::runtime_error("a send failed");
  }

 private:
  void send() {
    for (const std::uint64_t& word : sent_) {
      if (const ssize_t result = fi_tinject(sender_.ep, &word, sizeof word, to_receiver_, tag)) check(result);
    }
  }

  void receive() {
    for (std::uint64_t& word : received_) {
      const ssize_t result =
          fi_trecv(receiver_.ep, &word, sizeof word, nullptr, FI_ADDR_UNSPEC, tag, ignore, nullptr);
      if (result != 0) check(result);
    }
    for (std::size_t done = 0; done < window;) {
      ssize_t result = fi_cq_read(receiver_.cq, entries_.data(), window);
      if (result == -FI_EAGAIN) result = 0;
      check(result);
      done += static_cast<std::size_t>(result);
    }
  }

  Port sender_{{.caps = FI_TAGGED}};
  Port receiver_{{.caps = FI_TAGGED}};
  fi_addr_t to_receiver_ = sender_.insert(receiver_);
  std::array<std::uint64_t, window> sent_{};
  std::array<std::uint64_t, window> received_{};
  std::array<fi_cq_tagged_entry, window> entries_{};
};

}  // namespace
}  // namespace sennit::test

int main() {
  constexpr std::uint64_t windows = 301;
  sennit::test::Pair pair;
  CALLGRIND_START_INSTRUMENTATION;
  for (std::uint64_t index = 0; index < windows; ++index) pair.move_window(index * sennit::test::window + 1);
  CALLGRIND_STOP_INSTRUMENTATION;
}

#pragma once

// One process of the scenario. Nothing here allocates, so that every allocation is the library's.

#include <optional>

#include "faults/injection.hpp"
#include "support/data.hpp"

namespace sennit::test {

/// What a process says of its run. It lies in memory that the other process and the test share.
struct Account {
  enum class State : std::uint8_t { opening, open, finished };

  std::atomic<State> state;
  std::array<std::byte, Address::size> address;
  pid_t pid;
  int step;
  /// The library has reported this failure. The process has then left.
  Errc failure;
  const char* failed;
  /// The library has broken a promise, whatever the fault was.
  const char* wrong;
  /// A close has reported that nothing is missing, and no operation has failed.
  bool all_confirmed;
  std::array<char, 2048> log;
  std::atomic<std::size_t> log_size;
};

/// After a failure or a wrong result, its operations do nothing and return false.
class Party {
 public:
  struct Op {
    int completions = 0;
    Completion done{};
  };

  explicit Party(Account& account) : account_(account) {}

  bool open(const EndpointOptions& options);
  void step(int number);
  /// Repeats a call for as long as it is refused for the moment.
  template <typename Call>
  bool insist(const char* what, Call call) {
    for (int shortages = 0; is_well(); pause()) {
      mark_stack();
      const Errc code = call().code();
      if (code == Errc::ok) return true;
      if (code != Errc::busy && (code != Errc::no_resources || ++shortages == 10)) fail(what, code);
    }
    return false;
  }
  /// `call` takes the operation's context.
  template <typename Call>
  const Op* post(const char* what, Call call) {
    if (!insist(what, [&] { return call(&ops_.at(posted_)); })) return nullptr;
    return &ops_[posted_++];
  }
  /// Posts an operation and waits until it has succeeded with `size` bytes.
  template <typename Call>
  bool run(const char* what, std::size_t size, Call call) {
    return await(what, post(what, call), size);
  }
  /// It sleeps with no timeout, so that a lost wake-up shows as a hang.
  bool await(const char* what, const Op* op, std::size_t size);
  /// From now on, waits end when the peer has gone.
  bool watch(Peer peer);
  void await_departure();
  void turn(Duration timeout);
  /// Closes twice, checks that every operation has ended once, and destroys the endpoint.
  void leave();

  bool expect(bool right, const char* wrong);
  void fail(const char* what, Errc code);
  [[nodiscard]] bool is_well() const { return account_.failure == Errc::ok && account_.wrong == nullptr; }
  Endpoint* operator->() { return &*endpoint_; }

 private:
  void pause();

  Account& account_;
  std::optional<Endpoint> endpoint_;
  std::array<Op, 128> ops_{};
  std::size_t posted_ = 0;
  const Op* watch_ = nullptr;
};

}  // namespace sennit::test

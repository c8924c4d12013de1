#pragma once

#include <string>

#include "faults/scenario.hpp"

namespace sennit::test {

/// One run of the scenario, in two new processes.
class Trial {
 public:
  Trial(const Layout& layout, const Fault& fault);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  /// Takes the news of any child's end. Returns whether both of this one's have ended.
  bool note_end(pid_t child, int status);
  void await_end();

  /// Blank if the library has kept its promises.
  [[nodiscard]] std::string verdict() const;
  /// Where the fault struck, and what each side made of it.
  [[nodiscard]] std::string story() const;
  [[nodiscard]] const Observations& observations() const { return board_->observations; }

 private:
  struct Process {
    pid_t pid = 0;
    int status = 0;
  };

  Layout layout_;
  Fault fault_;
  Board* board_;
  std::array<Process, 2> processes_{};  // By role.
};

}  // namespace sennit::test

#pragma once

#include "sim/records.hpp"

namespace sennit::sim {

/// Holds the engines to the promises. Each check throws BrokenPromise.
class Audit {
 public:
  explicit Audit(Records& records) : records_(records) {}

  /// After each of a process's calls: takes its completions, and takes back their buffers.
  void collect(Process& process);
  void on_refusal(Op& op, const Status& status);
  /// Returns the call.
  Op& on_call(Process& server, const ActiveMessage& message);
  void on_discard(Process& receiver, const Envelope& envelope);
  void on_closed(Process& process, const CloseReport& report, bool at_exit);

  /// When the faults are over and all is quiet.
  void check_that_the_dead_are_known();
  void check_deliveries();
  /// When every engine has gone.
  void check_remains();

  /// Of every completion so far.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  void on_completion(Process& process, const Completion& done);
  void on_message(Op& receive, const Completion& done);
  void end(Op& op, Errc status, Process* other);
  void check_failure(const Op& op, Errc status, const Process* other);
  void check_success(Op& op);
  void check_memory(Process& process) const;
  Op& arrive(std::uint64_t number, Process& receiver, Peer from);

  Records& records_;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace sennit::sim

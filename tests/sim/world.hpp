#pragma once

#include "sim/workload.hpp"

namespace sennit::sim {

/// One run: processes work amid faults, the faults stop, and everything must end.
class World {
 public:
  World(std::uint64_t seed, bool verbose);

  /// Returns a fingerprint of all that happened. Throws BrokenPromise.
  std::uint64_t run();

 private:
  using Fault = void (World::*)(Process&, Process&);

  void start_process(std::uint16_t port);
  void step(Process& process);
  void begin_close(Process& process, Duration timeout, bool at_exit);
  void finish_close(Process& process);
  void end_process(Process& process, Process::State how);

  void stall(Process& process, Process& other);
  void partition(Process& process, Process& other);
  void cut(Process& process, Process& other);
  void kill(Process& process, Process& other);
  void close(Process& process, Process& other);
  void restart(Process& process, Process& other);

  void work_amid_faults();
  void end_faults();
  template <typename Condition>
  void run_until(const char* what, bool obliging, Condition done);
  void settle();
  void spend_all_credit();
  void close_all();

  Records records_;
  Dice& dice_ = records_.dice;
  Network& network_ = records_.network;
  Audit audit_{records_};
  Workload workload_{records_, audit_};
  std::size_t odds_of_refusal_ = 0;
};

}  // namespace sennit::sim

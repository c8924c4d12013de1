#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "sennit/status.hpp"

namespace sennit::shmem {

/// Slurm answers only the first `init` on a PMI connection, so an MPI that started after OpenSHMEM would wait
/// for ever. This takes the place of the descriptor that such an MPI will use. It answers `init` and
/// `finalize` itself, and passes the rest on.
class PmiRelay {
 public:
  /// `greeting` is the launcher's answer to `init`. Whoever else uses `launcher` must hold `turn`.
  PmiRelay(int launcher, std::mutex& turn, std::string greeting)
      : launcher_(launcher), turn_(turn), greeting_(std::move(greeting)) {}
  PmiRelay(const PmiRelay&) = delete;
  PmiRelay& operator=(const PmiRelay&) = delete;
  ~PmiRelay();

  Status replace(int descriptor);
  /// Passes on what is waiting, in both directions. Returns false once either side has gone.
  bool pass_on();

 private:
  bool serve(std::string_view request);

  int launcher_;
  std::mutex& turn_;
  std::string greeting_;
  int client_ = -1;
  std::thread thread_;
};

}  // namespace sennit::shmem

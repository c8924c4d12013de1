#pragma once

#include <memory>

#include "sennit/operation.hpp"

namespace sennit::shmem {

/// mpiexec, mpirun or srun, as one of the processes that it has started sees it.
class Launcher {
 public:
  virtual ~Launcher() = default;

  Status allgather(Bytes mine, MutableBytes all);
  /// Asks it to end every process. It returns only if that has not worked.
  virtual void abort(int status) = 0;
  /// Says that this process is about to end well.
  virtual void leave() = 0;
  /// Comes after all exit handlers, and so after the last words of any MPI in this process.
  virtual void hang_up() {}

  int rank = 0;
  int size = 1;
  bool passes_on_status = true;  ///< From abort() to the job's own status.

 protected:
  /// Returns when every process has published its own. Keys and values are letters, digits and dashes.
  virtual Status publish(const std::string& key, const std::string& value) = 0;
  virtual Result<std::string> look_up(const std::string& key, int of) = 0;

 private:
  int exchanges_ = 0;
};

/// Null if this process was started alone, or by a PE. The process becomes the launcher's client.
Result<std::unique_ptr<Launcher>> find_launcher();

Result<std::unique_ptr<Launcher>> open_pmi();
Result<std::unique_ptr<Launcher>> open_pmix();

/// All of the text, or nothing.
std::optional<int> parse_number(std::string_view text, int base = 10);
/// From the environment.
std::optional<int> number_in(const char* variable);

}  // namespace sennit::shmem

#pragma once

#include <string>

#include "support/fd.hpp"

namespace cli {

/// Learns whether a process that starts from now on, on this host, opens an endpoint. It sets SENNIT_WITNESS.
class Witness {
 public:
  Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  [[nodiscard]] bool saw_use() const;

 private:
  std::string path_;
  bench::Fd by_name_;
  bench::Fd by_path_;  ///< For other network namespaces. Empty if it could not be made.
};

}  // namespace cli

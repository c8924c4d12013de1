#pragma once

#include "support/fd.hpp"

namespace cli {

/// Learns whether a process that starts from now on, on this host, opens an endpoint. It sets SENNIT_WITNESS.
class Witness {
 public:
  Witness();

  [[nodiscard]] bool saw_use() const;

 private:
  bench::Fd socket_;
};

}  // namespace cli

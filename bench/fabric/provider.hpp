#pragma once

#include <rdma/fabric.h>

#include <memory>
#include <string>

#include "measure/work.hpp"

namespace bench {

struct FreeInfo {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

/// Asks the named provider for reliable, ordered, tagged messages, and what else the case needs. Throws if it
/// does not answer, even if another one does.
Info find_provider(const std::string& name, Case which);

/// The version of the libfabric that is loaded, which need not be that of the headers.
std::string library_version();

}  // namespace bench

#include "link/verbs/library.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include "base/os/fd.hpp"
#include "base/os/shared_library.hpp"

namespace sennit::detail::verbs {

const Library& ibv() {
  // Never destroyed, since endpoints may be closed by the destructors of other statics.
  static const Library* const library = [] {
    auto* table = new Library;
    SharedLibrary file("libibverbs.so.1");
#define SENNIT_FIND(name) file.find(table->name, "ibv_" #name);
    SENNIT_VERBS(SENNIT_FIND)
#undef SENNIT_FIND
    file.find(table->query_gid, "_ibv_query_gid_ex");
    if (!file.failure().empty()) table->failure = file.failure() + "; install rdma-core 35 or later";
    return table;
  }();
  return *library;
}

Status verbs_failure(std::string_view doing, int error) {
  Status failure = system_failure(doing, error);
  rlimit locked{};
  if ((error != ENOMEM && error != EPERM) || getrlimit(RLIMIT_MEMLOCK, &locked) != 0 ||
      locked.rlim_cur == RLIM_INFINITY)
    return failure;
  return {failure.code(), fmt::format("{} (this process may lock only {} KiB; raise that with `ulimit -l`)",
                                      failure.message(), locked.rlim_cur >> 10)};
}

}  // namespace sennit::detail::verbs

// Operations on several remote ranges.

#include "operations/one_sided.hpp"

namespace sennit::provider {

ssize_t OneSided::open_split(fid_ep* handle, Operation operation, std::size_t parts,
                             std::vector<std::byte> copy, Split*& made) const {
  const bool reads = operation == Operation::get || operation == Operation::fetch_atomic;
  return on(handle, [&](Endpoint& it) -> ssize_t {
    auto whole = std::make_unique<Split>(Split{.context = context,
                                               .quiet = it.sending_.quiet(flags),
                                               .counter = reads ? it.counts_.reads : it.counts_.writes,
                                               .parts_left = parts,
                                               .copy = std::move(copy)});
    made = whole.get();
    it.splits_.emplace(made, std::move(whole));
    return 0;
  });
}

/// Once a part has been accepted, so has the whole, and its completion tells of the failure.
ssize_t OneSided::give_up(fid_ep* handle, Split& whole, Operation operation, std::size_t posted,
                          std::size_t parts, ssize_t error) {
  return on(handle, [&](Endpoint& it) -> ssize_t {
    if (posted == 0) {
      it.splits_.erase(&whole);
      return error;
    }
    Completion failed;
    failed.operation = operation;
    failed.status = error == -FI_ENOMEM ? Errc::no_resources : Errc::abandoned;
    it.end_parts(whole, parts - posted, failed);
    return 0;
  });
}

}  // namespace sennit::provider

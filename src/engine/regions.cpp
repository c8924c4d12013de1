#include "engine/regions.hpp"

#include <fmt/format.h>

namespace sennit::detail {

Result<Key> Regions::expose(MutableBytes memory, const RegionOptions& options) {
  const Region region{reinterpret_cast<std::uintptr_t>(memory.data()), memory.size(), ++serial_, options};
  for (;;) {
    const Key key = options.key ? *options.key : Key{next_key_ += 0x9e3779b97f4a7c15};
    if (regions_.emplace(key, region).second) return key;
    if (options.key) {
      return Status(Errc::invalid_argument, fmt::format("key {} is in use; revoke it or choose another",
                                                        static_cast<std::uint64_t>(key)));
    }
  }
}

Grant Regions::grant(Remote at, std::uint64_t size, Use use) const {
  const auto found = regions_.find(at.key);
  // As on RDMA hardware, an empty operation needs no region: it may be there only for its notice.
  if (found == regions_.end()) return {size == 0 ? Errc::ok : Errc::bad_key};
  const auto& [start, length, serial, options] = found->second;
  if ((use.reads && !options.readable) || (use.writes && !options.writable)) return {Errc::access_denied};
  const std::uint64_t offset = at.offset - options.base;
  if (at.offset < options.base || offset > length || size > length - offset) return {Errc::out_of_bounds};
  auto* first = reinterpret_cast<std::byte*>(start + offset);  // NOLINT(performance-no-int-to-ptr)
  return {Errc::ok, {first, size}, use.reads ? options.reads : options.writes, at.key, serial};
}

bool Regions::holds(Grant& grant) const {
  if (grant.status != Errc::ok || grant.serial == 0) return grant.status == Errc::ok;
  const auto found = regions_.find(grant.key);
  if (found == regions_.end() || found->second.serial != grant.serial) grant = {Errc::bad_key};
  return grant.status == Errc::ok;
}

}  // namespace sennit::detail

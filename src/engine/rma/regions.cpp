#include "engine/rma/regions.hpp"

#include <fmt/format.h>

namespace sennit::detail {

Result<Key> Regions::expose(MutableBytes memory, const RegionOptions& options,
                            std::unique_ptr<Allocation> allocation, GpuMemory* gpu) {
  Key key = options.key.value_or(Key{});
  if (!options.key) {
    do {
      key = random_.draw<Key>();
    } while (regions_.contains(key));
  } else if (regions_.contains(key)) {
    return Status(Errc::invalid_argument, fmt::format("key {} is in use; revoke it or choose another",
                                                      static_cast<std::uint64_t>(key)));
  }
  const Terms terms{key, options.base, memory.size(), options.readable, options.writable};
  const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
  decltype(allocated_) entry;  // Made apart, so that a failure leaves no trace.
  decltype(registered_) registered;
  // What starts at address 0 is no memory, but a way to name whatever is mapped at the time.
  const std::uint64_t on_gpu = gpu != nullptr ? gpu->allocation_of(memory) : 0;
  // Registering gives a sparse region all its pages.
  const bool affordable = !options.sparse || memory.size() <= 1 << 30;
  if ((allocation != nullptr && affordable) || on_gpu != 0 ||
      (options.unattended && allocation == nullptr && gpu == nullptr && start != 0))
    registered.emplace(start, Registered{key, serial_ + 1, {memory, gpu}, on_gpu});
  if (allocation != nullptr) {
    allocation->publish(terms);
    entry.emplace(start, key);
  }
  regions_.emplace(key, Region{start,
                               terms,
                               ++serial_,
                               options.reads,
                               options.writes,
                               options.changes,
                               {std::move(allocation), {}, {}},
                               gpu,
                               options.unattended});
  allocated_.merge(entry);
  registered_.merge(registered);
  return key;
}

std::optional<std::set<Peer>> Regions::revoke(Key key) {
  const auto node = regions_.extract(key);
  if (node.empty()) return std::nullopt;
  Shareable& owned = node.mapped().owned;
  const auto [first, last] = registered_.equal_range(node.mapped().start);
  if (const auto own = std::find_if(first, last, [&](const auto& each) { return each.second.key == key; });
      own != last) {
    owned.guests.merge(own->second.importers);
    registered_.erase(own);
  }
  if (owned.allocation != nullptr) {
    owned.allocation->revoke();
    allocated_.erase(node.mapped().start);
  }
  return std::move(owned.guests);
}

void Regions::close() {
  registered_.clear();
  std::erase_if(regions_, [](const auto& each) { return each.second.owned.allocation == nullptr; });
  for (auto& [key, region] : regions_) {
    region.owned.allocation->revoke();
    region.owned.memory_region.reset();
    region.terms.readable = region.terms.writable = false;
    region.serial = 0;
  }
}

Grant Regions::grant(Remote at, std::uint64_t size, Use use) {
  const auto found = regions_.find(at.key);
  // As on RDMA hardware, an empty operation needs no region: it may be there only for its notice.
  if (found == regions_.end()) return {size == 0 ? Errc::ok : Errc::bad_key};
  auto& [start, terms, serial, reads, writes, changes, owned, gpu, unattended] = found->second;
  if (const Errc refusal = terms.allow(at.offset, size, use.reads, use.writes); refusal != Errc::ok)
    return {refusal};
  auto* first =
      reinterpret_cast<std::byte*>(start + (at.offset - terms.base));  // NOLINT(performance-no-int-to-ptr)
  // What goes through a window is not counted.
  const bool uncounted = reads == nullptr && writes == nullptr && changes == nullptr;
  const bool shareable = owned.allocation != nullptr && uncounted;
  return {Errc::ok,
          {first, size},
          {use.reads ? reads : writes, use.writes ? changes : nullptr},
          at.key,
          serial,
          shareable ? &owned : nullptr,
          gpu,
          shareable || (unattended && uncounted)};
}

const Terms* Regions::find_terms(Key key) const {
  const auto found = regions_.find(key);
  return found != regions_.end() ? &found->second.terms : nullptr;
}

Grant Regions::grant_allocated(Bytes bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
  const auto found = allocated_.lower_bound(address);
  if (found == allocated_.end()) return {Errc::not_found};
  const auto [start, key] = *found;
  return grant({key, find_terms(key)->base + (address - start)}, bytes.size(),
               {.reads = true, .writes = false});
}

Registered* Regions::find_registered(Bytes bytes) {
  constexpr int most_nested = 4;  // Regions may lie within one another.
  const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
  auto each = registered_.lower_bound(address);
  for (int tries = 0; each != registered_.end() && tries < most_nested; ++each, ++tries) {
    const RegisteredMemory& memory = each->second.memory;
    if (address - each->first + bytes.size() <= memory.bytes.size() &&
        (memory.gpu == nullptr || memory.gpu->allocation_of(bytes) == each->second.allocation))
      return &each->second;
  }
  return nullptr;
}

bool Regions::holds(Grant& grant) const {
  if (grant.status != Errc::ok || grant.serial == 0) return grant.status == Errc::ok;
  const auto found = regions_.find(grant.key);
  if (found == regions_.end() || found->second.serial != grant.serial) grant = {Errc::bad_key};
  return grant.status == Errc::ok;
}

}  // namespace sennit::detail

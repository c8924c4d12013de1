#include "scalable/context_directory.hpp"

namespace sennit::provider {
namespace {

/// No region of the user's can have it.
constexpr Key table_key{FI_KEY_NOTAVAIL};

}  // namespace

int ContextDirectory::publish(sennit::Endpoint& core, std::span<const Address> contexts) {
  own_ = std::make_unique<Table>();
  for (std::size_t i = 0; i < contexts.size(); ++i)
    std::ranges::copy(contexts[i].bytes(), (*own_)[i].begin());
  const RegionOptions options{.writable = false, .unattended = true, .key = table_key};
  return -error_of(core.expose(std::as_writable_bytes(std::span(*own_)), options).status().code());
}

bool ContextDirectory::has(fi_addr_t entry) const {
  const auto found = lookups_.find(entry);
  return found != lookups_.end() && found->second.read.succeeded > 0;
}

bool ContextDirectory::look_up(sennit::Endpoint& core, Peer first, fi_addr_t entry) {
  const auto [place, is_new] = lookups_.try_emplace(entry);
  Lookup& it = place->second;
  if (is_new) {
    it.failure = core.get(first, {table_key}, std::as_writable_bytes(std::span(*it.table)),
                          {.context = &it, .quiet = true, .counter = &it.read})
                     .code();
    if (it.failure == Errc::ok) (void)core.wait(it.read, 1, std::chrono::seconds(5));
    if (it.failure == Errc::busy) lookups_.erase(place);
  }
  return !has(entry);
}

Peer ContextDirectory::find(sennit::Endpoint& core, fi_addr_t entry, std::size_t context) {
  if (!has(entry)) return any_peer;
  Lookup& it = lookups_.at(entry);
  while (it.table != nullptr) {
    const Result<Address> address = it.peers.size() < it.table->size()
                                        ? Address::from_bytes((*it.table)[it.peers.size()])
                                        : Errc::not_found;
    const Result<Peer> peer = address ? core.add_peer(*address) : address.status();
    if (peer.status() == Errc::no_resources) throw std::bad_alloc();
    peer ? it.peers.push_back(*peer) : it.table.reset();
  }
  return context < it.peers.size() ? it.peers[context] : any_peer;
}

int ContextDirectory::explain(fi_addr_t entry, std::size_t context) const {
  const auto found = lookups_.find(entry);
  const Errc failure = found != lookups_.end() ? found->second.failure : Errc::ok;
  if (failure == Errc::ok && !has(entry)) return -FI_EAGAIN;
  if (failure == Errc::ok || failure == Errc::bad_key)
    return refuse(FI_EINVAL, "entry {} of the address vector has no context {}", entry, context);
  return refuse(error_of(failure), "cannot find the contexts of entry {}: {}", entry, describe(failure));
}

void ContextDirectory::forget(sennit::Endpoint& core, fi_addr_t entry) {
  const auto found = lookups_.find(entry);
  if (found == lookups_.end()) return;
  Lookup& it = found->second;
  if (it.read.succeeded > 0 || it.failure != Errc::ok) return void(lookups_.erase(found));
  cancelled_.emplace_back() = lookups_.extract(found);
  (void)core.cancel(&cancelled_.back().mapped());
}

bool ContextDirectory::takes(const Completion& done) {
  for (auto& [entry, lookup] : lookups_) {
    if (&lookup != done.context) continue;
    lookup.failure = done.status;
    return true;
  }
  return cancelled_.remove_if([&](const auto& node) { return &node.mapped() == done.context; }) > 0;
}

}  // namespace sennit::provider

#pragma once

#include <list>

#include "info/capabilities.hpp"
#include "provider.hpp"

namespace sennit::provider {

/// How an endpoint finds the contexts of a peer's scalable endpoint. That one's name is the address of its
/// first context, which has a table of the addresses of them all.
class ContextDirectory {
 public:
  /// Has peers read these, whether or not `core` makes progress. Returns 0 or a negative error.
  int publish(sennit::Endpoint& core, std::span<const Address> contexts);

  /// Reads the table of `first`, the peer at that entry of the address vector, unless it has. It waits a
  /// while for that, since few clients expect -FI_EAGAIN from an idle endpoint. True if the read may have
  /// failed.
  bool look_up(sennit::Endpoint& core, Peer first, fi_addr_t entry);
  /// any_peer if it is not known, or not yet.
  Peer find(sennit::Endpoint& core, fi_addr_t entry, std::size_t context);
  /// The negative error for that.
  [[nodiscard]] int explain(fi_addr_t entry, std::size_t context) const;
  void forget(sennit::Endpoint& core, fi_addr_t entry);
  /// Whether the failure is that of one of its reads.
  bool takes(const Completion& done);

 private:
  using Table = std::array<std::array<std::byte, Address::size>, limits::contexts>;
  struct Lookup {
    std::unique_ptr<Table> table = std::make_unique<Table>();
    sennit::Counter read;
    Errc failure = Errc::ok;
    std::vector<Peer> peers;
  };

  [[nodiscard]] bool has(fi_addr_t entry) const;

  std::unique_ptr<Table> own_;
  std::map<fi_addr_t, Lookup> lookups_;
  std::list<std::map<fi_addr_t, Lookup>::node_type> cancelled_;  // Until their failures have been taken.
};

}  // namespace sennit::provider

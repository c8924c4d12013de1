#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "operations/transfer.hpp"

namespace sennit::provider {

extern fi_ops_rma rma_ops;
extern fi_ops_atomic atomic_ops;

/// fi_query_atomic.
int query_atomic(fid_domain* domain, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags);

/// What fi_rma and fi_atomic share: whom an operation goes to, and how it ends.
struct OneSided {
  /// Flags of the provider's own. The first stands for the endpoint's defaults.
  static constexpr std::uint64_t defaults = 1ULL << 63;
  static constexpr std::uint64_t injected = 1ULL << 62 | FI_INJECT;

  fi_addr_t peer;
  std::uint64_t address;
  std::uint64_t key;
  void* context = nullptr;
  std::uint64_t flags = defaults;
  Data data = nullptr;

  /// `call` is given the sennit::Endpoint, the Peer, the Remote and the RemoteOptions.
  template <typename Call>
  ssize_t post(fid_ep* handle, bool reads, const Call& call) const {
    return on(handle, [&](Endpoint& it) -> ssize_t {
      const std::uint64_t chosen = flags == defaults ? it.sending_.default_flags : flags;
      const Peer to = it.peer_at(peer);
      if (const ssize_t error = it.check_transmit(to, peer, chosen)) return error;
      RemoteOptions options{.context = context,
                            .quiet = flags == injected || it.sending_.quiet(chosen),
                            .copy = (chosen & FI_INJECT) != 0,
                            .fence = (chosen & FI_FENCE) != 0,
                            .counter = reads ? it.counts_.reads : it.counts_.writes};
      set(options.data, data);
      return it.result_of(call(it.core_, to, Remote{Key{key}, address}, options));
    });
  }
};

}  // namespace sennit::provider

#pragma once

// A libfabric endpoint and its resources. libfabric is loaded only when a provider is needed.

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "base/settings/settings.hpp"
#include "link/datagram/packets.hpp"
#include "link/locality.hpp"
#include "link/path.hpp"

namespace sennit::detail::ofi {

struct Close {
  template <typename Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
  void operator()(fi_info* info) const;
};
template <typename T>
using Owned = std::unique_ptr<T, Close>;

/// A `no_resources` status, from one of libfabric's error numbers of either sign.
Status ofi_failure(std::string_view doing, long error);

class Fabric {
 public:
  /// psm3 waits for the ack of a longer one.
  static constexpr std::size_t longest_inject = 8 << 10;

  /// A provider that is not there gives `invalid_argument`.
  Status open(const Settings& settings, const std::string& provider, std::size_t completions);

  /// A registration is null if the provider needs none. Else its context is the start of its memory.
  [[nodiscard]] PacketPool::Registrar registrar(std::uint64_t access);
  /// Whether a sleep on `descriptor` is safe now.
  [[nodiscard]] bool try_wait() const;
  [[nodiscard]] bool may_remove_addresses() const;
  /// Whether only sends with FI_INJECT are safe.
  [[nodiscard]] bool must_inject() const;

  Owned<fi_info> info;
  Owned<fid_fabric> fabric;
  Owned<fid_domain> domain;
  Owned<fid_av> addresses;
  Owned<fid_cq> queue;
  Owned<fid_ep> endpoint;
  PathAddress address;
  int descriptor = -1;  ///< If the provider has one that can be trusted to wake a sleeper.

 private:
  Status find(const Settings& settings, const std::string& provider);
  const fi_info* choose_nic(const fi_info& best);
  int open_queue(std::size_t completions);

  Seat seat_;
};

inline void* descriptor_of(const Packet& packet) {
  return packet.registration() != nullptr ? fi_mr_desc(static_cast<fid_mr*>(packet.registration())) : nullptr;
}

}  // namespace sennit::detail::ofi

#pragma once

// Long datagrams, which the receiver reads with the provider's RMA once a short one has said where they are.
//
// They lie in the link's own buffers at both ends. libfabric can neither stop a read nor take back memory
// that is being read (fi_mr(3)), so it is never given the user's.

#include "link/datagram/datagram_path.hpp"
#include "link/ofi/fabric.hpp"

namespace sennit::detail::ofi {

/// The body of the short datagram, whose header is the long one's.
struct Reference {
  std::uint64_t address;
  std::uint64_t key;
  std::uint64_t size;
};

class Bulk {
 public:
  static constexpr std::size_t packet_size = 256 << 10;
  static constexpr std::size_t most_for_a_peer = 4;
  static constexpr std::size_t most_for_all = 32;
  static constexpr std::size_t most_retired = 256;

  explicit Bulk(Fabric& fabric)
      : fabric_(fabric),
        exposed_(packet_size, fabric.registrar(FI_REMOTE_READ)),
        read_(packet_size, fabric.registrar(FI_READ)) {}

  /// False if there is no memory to read even one into.
  bool prepare() { return read_.reserve(1).ok(); }
  void deregister() {
    exposed_.deregister();
    read_.deregister();
  }

  /// Empty if all are in use, or memory is short.
  Packet take_to_expose() {
    return exposed_.in_use() < std::min(retired_count_ + most_for_all, most_retired) ? exposed_.take()
                                                                                     : Packet();
  }
  /// A peer's `first` read ignores the limit, so that stopped peers hold up no other.
  Packet take_to_read(bool first) { return first || read_.in_use() < most_for_all ? read_.take() : Packet(); }
  /// Never reuses the packet, since a dropped peer may still be reading it.
  void retire(Packet packet) noexcept { retired_[retired_count_++] = std::move(packet); }

  [[nodiscard]] Reference reference_to(const Packet& packet) const {
    auto* region = static_cast<fid_mr*>(packet.registration());
    const bool absolute = (fabric_.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
    const auto origin = reinterpret_cast<std::uintptr_t>(absolute ? nullptr : region->fid.context);
    return {reinterpret_cast<std::uintptr_t>(packet.bytes().data()) - origin, fi_mr_key(region),
            packet.bytes().size()};
  }

 private:
  Fabric& fabric_;
  PacketPool exposed_;
  PacketPool read_;
  std::array<Packet, most_retired> retired_;
  std::size_t retired_count_ = 0;
};

}  // namespace sennit::detail::ofi

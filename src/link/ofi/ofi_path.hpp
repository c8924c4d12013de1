#pragma once

#include "link/ofi/bulk.hpp"

namespace sennit::detail::ofi {

class OfiTransport;

/// An entry in the provider's address vector.
using Entry = std::shared_ptr<const fi_addr_t>;

class OfiPath final : public DatagramPath {
 public:
  OfiPath(Owner& owner, OfiTransport& transport);
  ~OfiPath() override;

  [[nodiscard]] std::size_t room() const override;
  Time advance() override;
  void stop() override;

  void on_reference(const DatagramHeader& header, Bytes body) override;
  void on_read(Bytes datagram);

 private:
  [[nodiscard]] Bytes address() const override;
  Status reach(Bytes address) override;
  Packet take_long() override;
  bool post(const Packet& packet) override;
  [[nodiscard]] bool may_expose() const;

  OfiTransport& transport_;
  Entry to_;
  std::array<Packet, Bulk::most_for_a_peer> exposed_;  // Each is in use while it is shared.
  std::vector<Reference> unread_;
  std::size_t reading_ = 0;
  bool has_bulk_ = false;
};

}  // namespace sennit::detail::ofi

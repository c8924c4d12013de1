#pragma once

#include <map>

#include "link/stream/hub.hpp"

namespace sennit::detail::nic {

/// The links `rc`, `ud` and `ofi`. Each peer is first dialled at its TCP port, where the two agree on the
/// best transport that works between them.
///
/// Either side's stream serves both directions. If both dial at once, both are kept, as over TCP.
class NicLink final : public Link {
 public:
  /// At least one of the transports is there. It takes over the port, since it must answer callers while the
  /// program makes no calls.
  static Result<std::unique_ptr<NicLink>> open(const Host& host, Transports transports, std::vector<Fd> port,
                                               std::vector<tcp::Interface> interfaces);
  /// For the TCP link.
  [[nodiscard]] tcp::EntranceMaker share_port() const;
  /// Once the endpoint's contact is complete.
  Status start() { return hub_->service.start(); }

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::vector<std::string_view> names() const override;
  Result<Route> connect(Peer peer, const Contact& contact) override;
  void disconnect(Peer peer, Errc fate) override;
  void accept_pending() override;
  [[nodiscard]] bool backlogged() const override;
  [[nodiscard]] bool receiving_from(Peer peer) const override;
  bool poll() override;
  Time tick(Time now) override;
  bool arm() override;
  void disarm() override;

 private:
  Result<std::uint8_t> choose_carriers(const Contact& contact) const;
  bool report();
  bool introduce(Stream& stream);

  std::shared_ptr<Hub> hub_;
  Reactor* reactor_ = nullptr;
  std::string name_;
  std::vector<tcp::Interface> interfaces_;
  std::multimap<Peer, Stream*> streams_;
};

}  // namespace sennit::detail::nic

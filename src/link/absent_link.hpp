#pragma once

#include "link/link.hpp"

namespace sennit::detail {

/// Stands in for a link that is not in use, so that the log can say why a peer did not get it.
class AbsentLink final : public Link {
 public:
  AbsentLink(std::string_view name, std::string reason) : name_(name), reason_(std::move(reason)) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] bool absent() const override { return true; }
  Result<Route> connect(Peer /*peer*/, const Contact& /*contact*/) override {
    return Status(Errc::peer_unreachable, reason_);
  }
  void disconnect(Peer /*peer*/, Errc /*fate*/) override {}
  [[nodiscard]] bool receiving_from(Peer /*peer*/) const override { return false; }
  bool poll() override { return false; }
  bool arm() override { return true; }

 private:
  std::string_view name_;
  std::string reason_;
};

}  // namespace sennit::detail

#pragma once

#include <sennit/sennit.hpp>
#include <string>
#include <string_view>

#include "measure/control.hpp"

namespace cli {

/// Whether the error says only that a peer has gone.
bool is_departure(const sennit::Error& error);

/// The control channel between the two sides. It is an endpoint of its own, and so follows Sennit's rules
/// on who may connect. Once the other side has gone, its calls throw a sennit::Error.
class Session {
 public:
  /// `listen` may be empty. The other side has `wait` seconds to appear.
  Session(const std::string& listen, double wait);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] const sennit::Address& address() const { return endpoint_.address(); }
  /// One side dials, and the other accepts.
  sennit::Status dial(const sennit::Address& address);
  sennit::Status accept();

  [[nodiscard]] const bench::Control& control() const { return control_; }
  std::string exchange_text(std::string_view mine);
  /// Throws if the other side has gone.
  void check_alive();

 private:
  std::vector<std::byte> trade(bench::ConstBytes mine, const bench::Idle& idle);
  sennit::Status meet();

  sennit::Duration wait_;
  std::array<std::byte, sennit::max_inject_size> inbox_{};
  sennit::Endpoint endpoint_;
  sennit::Peer peer_ = sennit::any_peer;
  bench::Control control_{std::bind_front(&Session::trade, this)};
};

}  // namespace cli

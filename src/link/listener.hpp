#pragma once

#include "base/clock.hpp"
#include "link/host.hpp"

namespace sennit::detail {

/// A listening socket that neither spins nor loses a connection when descriptors run out.
class Listener final : Reactor::Handler {
 public:
  /// `dormant` is the link's, and is cleared when somebody knocks.
  Listener(const Host& host, bool& dormant) : host_(host), dormant_(dormant) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { host_.reactor.forget(socket_); }

  /// Takes a bound socket.
  Status listen(Fd socket);
  [[nodiscard]] bool knocked() const { return knocked_; }
  [[nodiscard]] bool resting() const { return resting_; }
  /// The next connection, non-blocking. Empty if there is none.
  Fd accept();
  Time tick(Time now);

 private:
  void on_ready(std::uint32_t events) override;

  Host host_;
  bool& dormant_;
  Fd socket_;
  bool knocked_ = false;
  bool resting_ = false;
  bool complained_ = false;
  Time rest_until_ = never;
};

}  // namespace sennit::detail

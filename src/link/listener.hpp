#pragma once

#include <limits>
#include <vector>

#include "base/clock.hpp"
#include "link/host.hpp"

namespace sennit::detail {

/// Listening sockets that neither spin nor lose a connection when descriptors run out.
class Listener final : Reactor::Handler {
 public:
  /// `dormant` is the link's. A pending connection clears it.
  Listener(const Host& host, std::atomic<bool>& dormant) : host_(host), dormant_(dormant) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { forget(); }

  /// Adds a bound socket. The kernel lowers `backlog` to net.core.somaxconn.
  Status listen(Fd socket, int backlog = std::numeric_limits<int>::max());
  [[nodiscard]] bool has_pending() const { return has_pending_; }
  [[nodiscard]] bool resting() const { return resting_; }
  /// The next connection, non-blocking. Empty if there is none.
  Fd accept();
  Time tick(Time now);

 private:
  void on_ready(std::uint32_t events) override;
  Fd accept_from(const Fd& socket);
  void forget();

  Host host_;
  std::atomic<bool>& dormant_;
  std::vector<Fd> sockets_;
  bool has_pending_ = false;
  bool resting_ = false;
  bool complained_ = false;
  Time rest_until_ = never;
};

}  // namespace sennit::detail

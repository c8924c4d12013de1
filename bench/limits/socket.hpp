#pragma once

#include <array>

#include "measure/pages.hpp"
#include "support/fd.hpp"

namespace bench {

/// Returns the two ends of a TCP connection on 127.0.0.1.
std::array<Fd, 2> connect_over_loopback();

/// A Transport that is a bare TCP stream: no headers, no matching, and it spins instead of sleeping. Small
/// messages share system calls, so that the rate is a limit even for a library that coalesces.
class SocketTransport {
 public:
  SocketTransport(const std::array<Fd, 2>& ends, bool leader) : socket_(ends[leader ? 0 : 1].get()) {}

  void send(ConstBytes message);
  void receive(Bytes buffer);
  void finish();
  void poll() {}

 private:
  static constexpr std::size_t kStageSize = std::size_t{32} << 10;

  void write_all(ConstBytes bytes) const;
  [[nodiscard]] std::size_t read_some(Bytes buffer) const;

  int socket_;
  Pages stage_{kStageSize};
  std::size_t staged_ = 0;
  Pages read_ahead_{kStageSize};
  ConstBytes unread_;
};

}  // namespace bench

#pragma once

#include <openssl/ssl.h>

#include <array>
#include <memory>

#include "measure/pages.hpp"
#include "support/fd.hpp"

namespace bench {

/// A Transport that is a bare TLS 1.3 stream on a socket, with Sennit's cipher. It spins instead of sleeping.
class TlsTransport {
 public:
  TlsTransport(const std::array<Fd, 2>& ends, bool leader);

  void send(ConstBytes message);
  void receive(Bytes buffer);
  void finish() {}
  void poll() {}

 private:
  /// Throws unless the call has succeeded or is to be repeated. Returns whether it has succeeded.
  [[nodiscard]] bool check(int result) const;

  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_method()), SSL_CTX_free};
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_{nullptr, SSL_free};
};

}  // namespace bench

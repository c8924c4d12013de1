#pragma once

// TLS 1.3 with a pre-shared key that comes from the job key, and an ephemeral key exchange.

#include <memory>

#include "base/crypto/crypto.hpp"
#include "link/duplex.hpp"
#include "sennit/status.hpp"

namespace sennit::detail::net {

/// Encrypts one connection. Two threads may use it at once. A record that has been changed, replayed or moved
/// ends it, as a reset would.
class Tls : public Duplex {
 public:
  virtual ~Tls() = default;

  /// Whether it has ended over what the other side sent, and not with the connection under it.
  [[nodiscard]] virtual bool rejected() const = 0;
  [[nodiscard]] virtual bool established() const = 0;
  /// The first bytes that the other side has sent, up to 16.
  [[nodiscard]] virtual Bytes opening() const = 0;
  /// Whether it has taken bytes from the connection that have not been read.
  [[nodiscard]] virtual bool has_unread() const = 0;
  /// Frees its buffer if that is empty.
  virtual void trim() = 0;
};

/// What an endpoint's connections share.
class TlsContext {
 public:
  virtual ~TlsContext() = default;
  /// The first reads and writes do the handshake. Null once OpenSSL has been shut down, as it is at the exit
  /// of a program that started it first. Throws std::bad_alloc.
  [[nodiscard]] virtual std::unique_ptr<Tls> open(Duplex& under, bool client) const = 0;
};

Result<std::shared_ptr<const TlsContext>> make_tls_context(const Digest& job_key);

/// The first byte that a TLS client sends.
inline constexpr std::byte tls_handshake{0x16};

inline bool is_tls_record(Bytes bytes) { return bytes.size() > 1 && bytes[1] == std::byte{3}; }
inline bool is_client_hello(Bytes bytes) {
  return bytes.size() > 5 && bytes[0] == tls_handshake && bytes[5] == std::byte{1};
}

}  // namespace sennit::detail::net

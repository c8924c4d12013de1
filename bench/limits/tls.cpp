#include "limits/tls.hpp"

#include <fcntl.h>

#include <cstring>
#include <stdexcept>

#include "support/error.hpp"

namespace bench {
namespace {

unsigned give_key(SSL* /*ssl*/, const char* /*identity*/, unsigned char* key, unsigned /*room*/) {
  constexpr unsigned size = 16;
  std::memset(key, 1, size);
  return size;
}

}  // namespace

TlsTransport::TlsTransport(const std::array<Fd, 2>& ends, bool leader) {
  const int socket = ends[leader ? 0 : 1].get();
  check_system(fcntl(socket, F_SETFL, O_NONBLOCK), "fcntl");
  SSL_CTX_set_ciphersuites(context_.get(), "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_read_ahead(context_.get(), 1);
  SSL_CTX_set_psk_server_callback(context_.get(), give_key);
  SSL_CTX_set_psk_client_callback(
      context_.get(), [](SSL* ssl, const char*, char* identity, unsigned, unsigned char* key, unsigned room) {
        std::memcpy(identity, "a", 2);
        return give_key(ssl, identity, key, room);
      });
  ssl_.reset(SSL_new(context_.get()));
  SSL_set_fd(ssl_.get(), socket);
  while (!check(leader ? SSL_connect(ssl_.get()) : SSL_accept(ssl_.get()))) {
  }
}

bool TlsTransport::check(int result) const {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
    throw std::runtime_error("the TLS stream has failed");
  return error == SSL_ERROR_NONE;
}

void TlsTransport::send(ConstBytes message) {
  for (std::size_t size = 0; !check(SSL_write_ex(ssl_.get(), message.data(), message.size(), &size));) {
  }
}

void TlsTransport::receive(Bytes buffer) {
  for (std::size_t size = 0; !buffer.empty();) {
    if (check(SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &size))) buffer = buffer.subspan(size);
  }
}

}  // namespace bench

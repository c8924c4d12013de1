#pragma once

// OpenSSL, which is loaded only by an endpoint that has a key.

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <string>

namespace sennit::detail::net {

// clang-format off
#define SENNIT_OPENSSL(X)                                                                                  \
  X(OPENSSL_init_ssl) X(ERR_clear_error) X(TLS_method) X(SSL_CTX_new) X(SSL_CTX_free) X(SSL_CTX_ctrl)      \
  X(SSL_CTX_set_ciphersuites) X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_default_read_buffer_len)            \
  X(SSL_CTX_set_psk_client_callback) X(SSL_CTX_set_psk_server_callback) X(SSL_CTX_set_ex_data)             \
  X(SSL_CTX_get_ex_data) X(SSL_get_SSL_CTX) X(SSL_new) X(SSL_free) X(SSL_set_bio) X(SSL_set_verify)        \
  X(SSL_set_connect_state) X(SSL_set_accept_state) X(SSL_do_handshake) X(SSL_read_ex) X(SSL_write_ex)      \
  X(SSL_key_update) X(SSL_has_pending) X(BIO_meth_new) X(BIO_meth_free) X(BIO_meth_set_read)               \
  X(BIO_meth_set_write) X(BIO_meth_set_ctrl) X(BIO_new) X(BIO_set_data) X(BIO_get_data) X(BIO_set_init)    \
  X(BIO_set_flags) X(BIO_clear_flags)
// clang-format on

struct OpenSsl {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SENNIT_DECLARE(name) decltype(&::name) name = nullptr;
  SENNIT_OPENSSL(SENNIT_DECLARE)
#undef SENNIT_DECLARE
  std::string failure;  ///< Blank if it has been loaded.
};

/// Loads it on the first call.
const OpenSsl& openssl();

}  // namespace sennit::detail::net

#ifndef SENNIT_WITHOUT_OPENSSL

#include "link/net/tls/openssl.hpp"

#include <fmt/format.h>

#include <memory>

#include "base/os/shared_library.hpp"

namespace sennit::detail::net {
namespace {

std::unique_ptr<OpenSsl> load_openssl() {
#ifdef OPENSSL_SHLIB_VERSION
  SharedLibrary library(fmt::format("libssl.so.{}", OPENSSL_SHLIB_VERSION).c_str());
#else
  SharedLibrary library("libssl.so." SHLIB_VERSION_NUMBER);
#endif
  auto loaded = std::make_unique<OpenSsl>();
#define SENNIT_FIND(name) library.find(loaded->name, #name);
  SENNIT_OPENSSL(SENNIT_FIND)
#undef SENNIT_FIND
  loaded->failure = library.failure();
  // Endpoints drain at exit, and need it then.
  if (loaded->failure.empty() && loaded->OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr) != 1)
    loaded->failure = "it does not start";
  return loaded;
}

}  // namespace

const OpenSsl& openssl() {
  static const OpenSsl* const loaded = load_openssl().release();  // Likewise never destroyed.
  return *loaded;
}

}  // namespace sennit::detail::net

#endif

#include "link/hello.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"

namespace sennit::detail {
namespace {

Digest prove(const Hello& hello, const Incarnation& to) {
  return digest(bytes_of(hello).first(sizeof hello - sizeof hello.proof), bytes_of(to));
}

}  // namespace

Hello Hello::make(const Contact& from, const Incarnation& to) {
  Hello hello{.from = from};
  hello.proof = prove(hello, to);
  return hello;
}

Status Hello::check(const Incarnation& self) const {
  if (magic != sennit) return {Errc::protocol_error, "it does not speak Sennit's protocol"};
  if (version != wire_version) {
    return {Errc::protocol_error,
            fmt::format("it speaks protocol {} and this library speaks {}; use one release on both sides",
                        version, wire_version)};
  }
  if (!same_digest(proof, prove(*this, self)))
    return {Errc::protocol_error, "it was meant for another endpoint"};
  return {};
}

}  // namespace sennit::detail

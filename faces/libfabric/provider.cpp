#include "provider.hpp"

#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <cstring>

#include "fabric.hpp"
#include "info/info.hpp"

namespace sennit::provider {
namespace {

fi_provider self{.version = FI_VERSION(SENNIT_VERSION_MAJOR, SENNIT_VERSION_MINOR),
                 .fi_version = 0,
                 .context = {},
                 .name = name,
                 .getinfo = get_info,
                 .fabric = Fabric::open,
                 .cleanup = [] {}};

}  // namespace

void say(LogLevel level, const std::string& text) {
  log(level, text);
  // libfabric prints even its warnings only when FI_LOG_LEVEL asks for them.
  FI_WARN(&self, FI_LOG_CORE, "%s\n", text.c_str());
}

int error_of(Errc code) {
  switch (code) {
    case Errc::ok: return FI_SUCCESS;
    case Errc::busy: return FI_EAGAIN;
    case Errc::truncated: return FI_ETRUNC;
    case Errc::cancelled: return FI_ECANCELED;
    case Errc::not_found: return FI_ENOMSG;
    case Errc::timed_out: return FI_ETIMEDOUT;
    case Errc::peer_closed: return FI_ESHUTDOWN;
    case Errc::peer_died: return FI_ECONNRESET;
    case Errc::peer_unreachable: return FI_EHOSTUNREACH;
    case Errc::mismatch:
    case Errc::invalid_argument: return FI_EINVAL;
    case Errc::too_large: return FI_EMSGSIZE;
    case Errc::no_resources: return FI_ENOMEM;
    case Errc::flooded: return FI_ENOBUFS;
    case Errc::no_handler:
    case Errc::handler_failed:
    case Errc::protocol_error: return FI_EREMOTEIO;
    case Errc::bad_key: return FI_EKEYREJECTED;
    case Errc::access_denied:
    case Errc::out_of_bounds: return FI_EACCES;
    case Errc::after_failure:
    case Errc::abandoned: return FI_ECONNABORTED;
    case Errc::closed: return FI_EOPBADSTATE;
  }
  return FI_EOTHER;
}

void copy_text(std::string_view text, char* buffer, std::size_t size) {
  if (buffer != nullptr && size > 0) buffer[text.copy(buffer, size - 1)] = '\0';
}

bool copy_address(const Address& address, void* buffer, std::size_t* size) {
  const std::size_t room = std::exchange(*size, Address::size);
  if (buffer != nullptr) std::memcpy(buffer, address.bytes().data(), std::min(room, Address::size));
  return buffer != nullptr && room >= Address::size;
}

Result<Address> read_address(const void* addresses, std::size_t index) {
  return Address::from_bytes(
      {static_cast<const std::byte*>(addresses) + index * Address::size, Address::size});
}

Result<Address> resolve(const char* node, const char* service) {
  std::string host = node != nullptr ? node : "";
  const bool bracketed = host.find('[') != std::string::npos;
  const auto colons = std::ranges::count(host, ':');
  if (service == nullptr && (bracketed ? host.find("]:") != std::string::npos : colons == 1))
    return Address::resolve(host);
  if (colons > 1 && !bracketed) host = '[' + host + ']';
  return Address::resolve(host + ':' + (service != nullptr ? service : "0"));
}

}  // namespace sennit::provider

extern "C" __attribute__((visibility("default"))) fi_provider* fi_prov_ini() {
  // One binary serves every libfabric from 1.17 on, and MPICH refuses a provider older than its library.
  sennit::provider::self.fi_version = fi_version();
  return &sennit::provider::self;
}

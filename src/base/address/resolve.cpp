
#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <memory>

#include "base/address/contact.hpp"
#include "base/os/fd.hpp"
#include "base/text.hpp"

namespace sennit {

Result<Address> Address::resolve(std::string_view text) try {
  const std::string clean = detail::squeeze(text);
  if (clean.starts_with("sennit://")) return parse(clean);
  const auto bad = [&](std::string_view why) {
    return Status(Errc::invalid_argument, fmt::format("{:?} is not a host and a port: {}", text, why));
  };
  const std::size_t colon = clean.rfind(':');
  if (colon == std::string::npos) return bad("write it as host:port");
  const std::optional<std::uint16_t> port = detail::parse_port(std::string_view(clean).substr(colon + 1));
  if (!port) return bad("the port must be a number up to 65535");
  std::string host = clean.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(std::string_view(":/\0", 3)) != std::string::npos) {
    return bad("write it as host:port, with an IPv6 address in brackets");
  }

  detail::Contact contact{.links = detail::Contact::has_tcp | detail::Contact::dial_as_given, .port = *port};
  if (host.empty()) return contact.address();
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first)) {
    if (error == EAI_MEMORY || error == EAI_SYSTEM)
      return detail::system_failure(fmt::format("look up {:?}", host), error == EAI_MEMORY ? ENOMEM : errno);
    return Status(Errc::not_found, fmt::format("cannot find the host {:?}: {}", host, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<detail::Ip> ips;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    const detail::Ip ip = detail::Ip::of(*each->ai_addr);
    if (ip != detail::Ip::any_v4() && std::ranges::count(ips, ip) == 0) ips.push_back(ip);
  }
  std::ranges::stable_sort(ips, std::greater(), &detail::Ip::is_v4);
  contact.ips = detail::fit_in_address(ips);
  return contact.address();
} catch (const std::bad_alloc&) {
  return Errc::no_resources;
}

}  // namespace sennit

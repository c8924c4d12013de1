#pragma once

#include <sennit/operation.hpp>
#include <string>

namespace cli {

/// What came of a bare TCP connection, which tells a fault of the network from one of Sennit's handshake.
struct Knock {
  int error = 0;         ///< ETIMEDOUT if nothing answered.
  std::string own_ip{};  ///< These are the ends of the connection, if there was one.
  std::string peer_ip{};
  bool drops_large_packets = false;  ///< If they were tried.
};

/// Tries each address of "host:port".
Knock knock(const std::string& place, sennit::Duration timeout, bool with_large_packets = false);

/// Whether the address is one of this host's. If a peer has reached it at any other, NAT lies between them.
bool is_own_ip(const std::string& ip);

/// Of "host:port" or "[host]:port".
std::string host_of(const std::string& place);
std::string port_of(const std::string& place);

/// These take an endpoint's location(). One that has only shm has no port.
bool has_port(const std::string& location);
/// Empty if it offers none.
std::string offered_ip(const std::string& location);

}  // namespace cli

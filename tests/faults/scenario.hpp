#pragma once

// A client and a server that use a little of everything.

#include "faults/party.hpp"

namespace sennit::test {

enum class Role : std::uint8_t { client, server };

struct Layout {
  const char* link;
  Role victim;
  /// The server has a thread, is found by its port, and is inspected. Otherwise it is the client that has a
  /// thread.
  bool full_server;
};

/// What the two processes and the test share. It starts as zeros.
struct Board {
  Account client;
  Account server;
  bool all_received;
  Observations observations;
};

/// Does this process's part, with the fault if it is the victim.
void play(Role role, const Layout& layout, const Fault& fault, Board& board);

const char* name_of_step(int step);

}  // namespace sennit::test

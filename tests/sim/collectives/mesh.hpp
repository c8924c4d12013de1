#pragma once

// A network that is cheap enough for thousands of processes: it has nothing for a pair that has not talked.

#include <deque>
#include <map>

#include "collective/groups.hpp"
#include "sim/dice.hpp"

namespace sennit::sim {

class Mesh final : public Clock, private Log {
 public:
  struct Packet {
    std::optional<Slice> slice;
    std::vector<std::byte> bytes;
    std::unique_ptr<Window> window{};  ///< In place of those.
  };
  struct Wire {
    std::deque<Packet> packets;
    std::size_t arrived = 0;  ///< Of those, at the reader's host.
  };
  struct Process {
    std::uint64_t host = 0;
    std::map<std::size_t, Wire> inbound;
    std::size_t connections = 0;
    std::unique_ptr<Engine> engine;  ///< Null once it has died.
    std::unique_ptr<Groups> groups;
  };

  /// In lockstep, a packet arrives at the next flow(), and is read at the next poll. Peer i is process i.
  Mesh(Dice& its, std::span<const std::uint64_t> hosts, bool in_lockstep, bool verbose);

  [[nodiscard]] Time now() const override { return now_; }
  [[nodiscard]] Contact contact(std::size_t process) const {
    return {.port = 1, .place = processes[process].host, .incarnation = {process + 1, 0}};
  }
  [[nodiscard]] bool alive(std::size_t process) const { return processes[process].engine != nullptr; }

  /// Passes time, and moves some packets. Returns whether there are any.
  bool flow(Duration span);
  /// What it has sent that has not arrived is lost.
  void kill(std::size_t process);

  Dice& dice;
  const bool lockstep;
  const std::size_t eager_limit;
  const std::size_t slice_limit;
  std::deque<Process> processes;

 private:
  void write(LogLevel /*level*/, std::string_view line) override { fmt::print("    {}\n", line); }

  Time now_ = Time() + 1h;
};

}  // namespace sennit::sim

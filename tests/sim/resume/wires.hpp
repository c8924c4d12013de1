#pragma once

#include <deque>
#include <list>

#include "link/net/conversation.hpp"
#include "link/resume/resumable_stream.hpp"
#include "sim/dice.hpp"

namespace sennit::sim {

struct Pipe;

/// Carries the two Pipes between two processes through real resumable streams, over up to three connections
/// that are cut at any byte. A byte that comes out wrong, twice or not at all breaks a promise.
class Wires {
 public:
  /// Where connections have been cut, over all seeds.
  struct Cuts {
    std::uint64_t in_first_hello = 0;
    std::uint64_t in_later_hello = 0;
    std::uint64_t in_stream = 0;
  };
  static inline Cuts* tally = nullptr;

  Wires(Dice& dice, const Clock& clock, Pipe& there, Pipe& back);
  /// Moves some bytes. `may_take` says which sides have room for more.
  void flow(std::array<bool, 2> may_take);

 private:
  struct Connection;

  /// One end of a connection, with what its kernel holds.
  struct Socket final : Duplex {
    std::ptrdiff_t write(std::span<const Bytes> pieces) override;
    std::ptrdiff_t read(const ReadBuffers& into) override;
    bool flush() override { return true; }
    [[nodiscard]] std::size_t room() const override { return 0; }
    [[nodiscard]] std::optional<std::size_t> unacknowledged() const override;

    Wires* wires = nullptr;
    std::deque<std::byte> unsent;
    std::deque<std::byte> unread;
    bool broken = false;  ///< This side has been told of the cut.
    bool finished = false;
    net::GreetingReader greeting;
    bool greeted = false;
    std::optional<resume::Rail> rail;
  };
  struct Connection {
    std::array<Socket, 2> ends;
    std::size_t dialler = 0;
    std::uint8_t route = 0;
    bool first = false;
    std::size_t life = 0;  ///< The bytes that it will yet carry.
    bool cut = false;
  };
  struct Side final : resume::ResumableStream::Reader {
    Side(Wires& owner, const Clock& clock, Pipe& its_out, Pipe& its_in)
        : wires(owner), out(its_out), in(its_in), stream(clock, owner.pool_, owner.sizes_) {}

    ReadBuffers plan(MutableBytes scratch) override;
    void on_direct(std::size_t size) override { on_bytes(Bytes(direct).first(size)); }
    bool on_bytes(Bytes bytes) override;

    Wires& wires;
    Pipe& out;
    Pipe& in;
    Identity identity;
    resume::RailCounters counters;
    resume::ResumableStream stream;
    std::vector<std::byte> direct;
    Chunk buffer;
    std::deque<std::pair<std::uint64_t, std::vector<std::byte>>> lent;
  };

  void dial();
  void say_hello(Socket& socket, const Hello& hello);
  void carry(Connection& connection);
  void cut(Connection& connection);
  void attach(Connection& connection, std::size_t side);
  void greet(Connection& connection, std::size_t side);
  bool read(std::size_t side);
  void write(Side& side);
  void check_confirmation(std::size_t writer);

  Dice& dice_;
  ChunkPool pool_;
  const resume::ResumableStream::Sizes sizes_;
  const std::size_t socket_buffer_;
  const std::size_t most_rails_;
  const bool counts_queues_;  // False on gVisor.
  std::list<Connection> connections_;
  std::array<Side, 2> sides_;
  bool begun_ = false;
};

}  // namespace sennit::sim

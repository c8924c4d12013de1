#pragma once

#include <vector>

#include "base/os/reactor.hpp"
#include "link/net/socket.hpp"

namespace sennit::detail::nic {

/// What two ends say to each other outside their path.
struct Note {
  enum class Kind : std::uint8_t {
    offer = 1,  ///< The dialler's PathAddress for a transport.
    accept,     ///< The other's.
    decline,    ///< With the reason, as text.
    settle,     ///< The dialler's probe has got through, so the stream is to use that path for good.
    ping,
    pong,
    path,  ///< For Path::on_control().
    last,  ///< How many bytes of the stream have come. It is the last ack, which no datagram could be sure to
           ///< bring.
  };

  Kind kind;
  std::uint8_t transport;
  std::uint16_t size;
};

/// The TCP connection beside a path. A NIC cannot tell a stopped process from a dead one, but the kernel ends
/// this when the process dies, and answers for it while it is stopped.
class Lifeline final : Reactor::Handler {
 public:
  class Listener {
   public:
    virtual void on_control(const Note& note, Bytes body) = 0;
    /// Asks for a call of serve().
    virtual void schedule() = 0;

   protected:
    ~Listener() = default;
  };

  Lifeline(Reactor& reactor, Listener& listener, std::shared_ptr<tcp::Socket> socket);
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline();

  /// These throw std::bad_alloc.
  void send(Note::Kind kind, std::uint8_t transport = 0, Bytes body = {});
  /// Reads and writes, if the socket was ready. Returns how the peer went, once it has.
  Errc serve();
  /// Whether serve() is due again soon, as a shortage keeps epoll from saying when.
  [[nodiscard]] bool needs_retry() const { return needs_retry_ && fate_ == Errc::ok; }

  [[nodiscard]] const tcp::Socket& socket() const { return *socket_; }

 private:
  void on_ready(std::uint32_t events) override;
  void write();
  void read();

  Reactor& reactor_;
  Listener& listener_;
  std::shared_ptr<tcp::Socket> socket_;
  std::vector<std::byte> in_;
  std::vector<std::byte> out_;
  std::uint32_t events_ = 0;
  bool ready_ = false;
  bool needs_retry_ = false;
  Errc fate_ = Errc::ok;
};

}  // namespace sennit::detail::nic

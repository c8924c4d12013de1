#pragma once

#include <memory>
#include <vector>

#include "base/os/reactor.hpp"
#include "link/tcp/tcp_path.hpp"

namespace sennit::detail::stream {

/// Starts each message on a control channel.
struct ControlHeader {
  enum class Kind : std::uint8_t {
    propose = 1,  ///< The dialler's PortName and PathAddress for a transport.
    accept,       ///< The other side's.
    decline,      ///< With the reason, as text.
    settle,       ///< The dialler's probe has got through, so the stream is to use that path.
    ping,
    pong,
    path,      ///< For Path::on_control().
    last,      ///< How many bytes have come. It is the last ack, which no datagram could be sure to bring.
    use_tcp,   ///< No NIC gets through. Each side says this last, and its records follow on this connection.
    left,      ///< The speaker has stopped the path. See stream_failover.cpp.
    replaces,  ///< The id of a stream that the speaker had dialled, and has given up for this one.
  };

  Kind kind;
  std::uint8_t transport;
  std::uint16_t size;
};

/// A stream's TCP side, while the stream's bytes are to go through a NIC. It carries the wire-up. It
/// also tells a dead peer from a stopped one, which a NIC cannot: the peer's kernel ends the connection
/// when the process dies, and answers for it while it is stopped.
class ControlChannel final : Reactor::Handler, resume::ResumableStream::Reader {
 public:
  class Listener {
   public:
    virtual void on_control(const ControlHeader& header, Bytes body) = 0;
    /// Asks for a call of serve().
    virtual void schedule() = 0;
    /// Takes the records that follow `use_tcp`.
    virtual void on_bytes(Bytes bytes) = 0;

   protected:
    ~Listener() = default;
  };

  ControlChannel(Reactor& reactor, Listener& listener, tcp::TcpPath& carrier);
  ControlChannel(const ControlChannel&) = delete;
  ControlChannel& operator=(const ControlChannel&) = delete;
  ~ControlChannel();

  /// These throw std::bad_alloc.
  void send(ControlHeader::Kind kind, std::uint8_t transport = 0, Bytes body = {});
  /// Writes, and reads if a socket was ready. The result's `fate` is kept from then on.
  tcp::TcpPath::Reading serve();
  /// Its connections have changed.
  void look_again() { ready_ = true; }
  /// Whether serve() is due again soon, as a shortage keeps epoll from saying when.
  [[nodiscard]] bool needs_retry() const { return needs_retry_ && fate_ == Errc::ok; }
  /// Whether `use_tcp` has passed both ways, so that the carrier is free for records.
  [[nodiscard]] bool released() const { return sent_last_ && read_last_ && out_.empty(); }

 private:
  void on_ready(std::uint32_t events) override;
  void write();
  ReadBuffers plan(MutableBytes scratch) override { return {{}, scratch}; }
  void on_direct(std::size_t /*size*/) override {}
  bool on_bytes(Bytes bytes) override;

  Reactor& reactor_;
  Listener& listener_;
  tcp::TcpPath& carrier_;
  std::vector<std::byte> in_;
  std::vector<std::byte> out_;
  bool ready_ = true;
  bool needs_retry_ = false;
  bool sent_last_ = false;
  bool read_last_ = false;
  Errc fate_ = Errc::ok;
};

}  // namespace sennit::detail::stream

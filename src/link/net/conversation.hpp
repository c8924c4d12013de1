#pragma once

#include "link/hello.hpp"
#include "link/net/socket.hpp"
#include "link/net/tls/tls.hpp"

namespace sennit::detail::net {

/// What each side of a TCP connection says first.
struct Greeting {
  Hello hello{};
  Routes routes{};  ///< In an answer.
};
static_assert(sizeof(Greeting) % 32 == 0);  // So that it keeps records aligned.

/// A TCP connection between two endpoints: encrypted if they have a key, and with a greeting ahead of its
/// bytes.
class Conversation final : public Duplex {
 public:
  Conversation(Fd fd, Duration silence) : socket_(std::move(fd), silence) {}

  Socket& socket() { return socket_; }
  [[nodiscard]] const Socket& socket() const { return socket_; }
  /// Comes before any byte is read or written. False if OpenSSL has been shut down. Throws std::bad_alloc.
  bool encrypt(std::shared_ptr<const TlsContext> context, bool client);
  [[nodiscard]] bool encrypted() const { return tls_ != nullptr; }
  /// Whether the other side has failed the TLS handshake, as one with another key or none does.
  [[nodiscard]] bool rejected() const { return encrypted() && tls_->rejected() && !tls_->established(); }
  /// After that, the first bytes that it sent.
  [[nodiscard]] Bytes opening() const { return tls_->opening(); }

  /// Queues a greeting ahead of all other writes. Throws std::bad_alloc.
  void introduce(const Greeting& greeting);
  /// Best effort, for a connection that may be about to close.
  void say_last(const Greeting& greeting);

  std::ptrdiff_t write(std::span<const Bytes> pieces) override;
  std::ptrdiff_t read(const ReadBuffers& into) override;
  bool flush() override;
  [[nodiscard]] std::size_t room() const override { return socket_.room(); }
  [[nodiscard]] std::optional<std::size_t> unacknowledged() const override {
    return encrypted() ? tls_->unacknowledged() : socket_.unacknowledged();
  }
  /// Whether it can carry nothing more.
  [[nodiscard]] bool broken() const { return broken_ || socket_.error() != 0; }
  /// Whether it has taken bytes from the kernel that have not been read, which no descriptor announces.
  [[nodiscard]] bool holds_unread() const { return encrypted() && tls_->has_unread(); }
  void trim();

 private:
  std::ptrdiff_t pass_on(std::span<const Bytes> pieces);
  std::ptrdiff_t decrypt(const ReadBuffers& into);
  bool write_greeting();
  void note_tls_end();

  Socket socket_;
  std::shared_ptr<const TlsContext> context_;
  std::unique_ptr<Tls> tls_;
  std::unique_ptr<Greeting> greeting_;
  std::size_t greeting_left_ = 0;
  bool broken_ = false;
};

/// Reads a Greeting, however it is split.
class GreetingReader {
 public:
  enum class State : std::uint8_t { incomplete, whole, ended };

  State read(Duplex& from);
  [[nodiscard]] const Greeting& greeting() const { return greeting_; }
  [[nodiscard]] const Hello& hello() const { return greeting_.hello; }

 private:
  Greeting greeting_;
  std::size_t filled_ = 0;
};

}  // namespace sennit::detail::net

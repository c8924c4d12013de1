#pragma once

// The Unix socket beside each ring. It passes shared memory, rings the doorbell, and ends when its peer does.
// The two rings of a pair of endpoints come to share one.

#include <fmt/format.h>

#include <atomic>
#include <memory>

#include "base/os/unix_socket.hpp"
#include "link/hello.hpp"

namespace sennit::detail::shm {

using SharedSocket = std::shared_ptr<const Fd>;

Result<Fd> open_socket();
/// These use an abstract name made from the incarnation, which does not reveal it. They return 0 or errno.
int bind_to(const Fd& socket, const Incarnation& self);
int connect_to(const Fd& socket, const Incarnation& peer);

enum class Purpose : std::uint64_t {
  ring,
  bounce_pool,
  liveness,
  region,
  ring_back,  ///< A first ring, on a socket that the other side has dialled.
  hello,      ///< No file. It says who is calling while the first ring cannot be passed.
  moved,      ///< No file. What follows comes on the socket that the other side has dialled.
};

struct ControlHeader {
  Hello hello{};
  Purpose purpose = Purpose::ring;
};

/// Returns 0 or errno.
int pass_file(const Fd& socket, ControlHeader header, const Fd& file);
bool send_header(const Fd& socket, const ControlHeader& header);

struct Peeked {
  enum class Kind : std::uint8_t {
    nothing,
    file,   ///< Stays on the socket until consume_message(), in case it cannot be mapped yet.
    later,  ///< There is no descriptor for a file, or the kernel could not say what is next.
    end,
  };
  Kind kind = Kind::nothing;
  ControlHeader header{};
  Fd file{};
};
/// Skips doorbells.
Peeked peek_message(const Fd& socket);
/// False if it is still there.
bool consume_message(const Fd& socket);

/// Wakes the other side of a socket.
class Doorbell {
 public:
  /// `unsettled` is set when the send fails. repeat() must then follow.
  explicit Doorbell(bool& unsettled) : unsettled_(unsettled) {}

  /// Rings if the other side has said that it sleeps.
  void wake_if(std::atomic<std::uint32_t>& asleep, const Fd& socket) {
    // No fence orders this load after the store that made the news. The sleeper covers the gap by making its
    // first sleep a short one.
    if (asleep.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      asleep.store(0, std::memory_order_relaxed);
      ring(socket);
    }
  }
  void repeat(const Fd& socket) {
    if (owed_) ring(socket);
  }

 private:
  [[gnu::noinline]] void ring(const Fd& socket) noexcept;

  bool& unsettled_;
  bool owed_ = false;
};

/// A hash, since anybody can list sockets, and the incarnation is a secret.
void append_socket_name(fmt::memory_buffer& name, const Incarnation& endpoint);

}  // namespace sennit::detail::shm

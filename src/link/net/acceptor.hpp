#pragma once

#include <functional>
#include <list>

#include "link/listener.hpp"
#include "link/net/dial.hpp"

namespace sennit::detail::tcp {

/// A connection whose hello has been read and found good. It has had no answer yet.
struct Caller {
  std::shared_ptr<Socket> socket;
  Hello hello;
};

/// Where a link gets its callers.
class Entrance {
 public:
  virtual ~Entrance() = default;

  /// Whether admit() is worth calling.
  [[nodiscard]] virtual bool has_pending() const = 0;
  /// Whether there are connections that it lacks the descriptors to accept.
  [[nodiscard]] virtual bool backlogged() const = 0;
  /// Misses none whose hello has reached this host. Throws std::bad_alloc.
  virtual std::list<Caller> admit() = 0;
  virtual Time tick(Time now) = 0;
};

/// Makes an Entrance, which is to clear a link's `dormant` when somebody knocks.
using EntranceMaker = std::function<Result<std::unique_ptr<Entrance>>(bool& dormant)>;

/// Tells a caller why it is not let in, unless it does not speak Sennit's protocol.
void refuse(const Caller& caller, Hello::Fault why);

/// The endpoint's TCP port, and the strangers that have connected to it and not yet said hello.
class Acceptor final : public Entrance {
 public:
  Acceptor(const Host& host, bool& dormant) : host_(host), listener_(host, dormant) {}

  Status listen(std::vector<Fd> sockets);

  [[nodiscard]] bool has_pending() const override { return has_pending_ || listener_.has_pending(); }
  [[nodiscard]] bool backlogged() const override { return listener_.resting(); }
  std::list<Caller> admit() override;
  Time tick(Time now) override;

 private:
  struct Stranger final : Reactor::Handler {
    Stranger(Acceptor& owner, Fd&& accepted);
    Stranger(const Stranger&) = delete;
    Stranger& operator=(const Stranger&) = delete;
    ~Stranger() { acceptor.host_.reactor.forget(socket->fd()); }
    void on_ready(std::uint32_t events) override;

    Acceptor& acceptor;
    std::shared_ptr<Socket> socket;
    HelloReader greeting;
    Time deadline = never;
    bool watched = false;
  };

  bool greet(Stranger& stranger, bool last_chance);
  void watch(Stranger& stranger);

  Host host_;
  Listener listener_;
  Fd accepted_;  // Until there is memory to make a stranger of it.
  std::list<Stranger> strangers_;
  std::list<Caller> callers_;
  std::uint64_t turned_away_ = 0;
  bool has_pending_ = false;
};

}  // namespace sennit::detail::tcp

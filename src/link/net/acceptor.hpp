#pragma once

#include <list>

#include "link/listener.hpp"
#include "link/net/dial.hpp"

namespace sennit::detail::net {

/// A connection whose hello has been read and found good. It has had no answer yet.
struct Caller {
  std::shared_ptr<Conversation> conversation;
  Hello hello;
  Ip source;
};

/// Tells a caller why it is not let in, unless it does not speak Sennit's protocol.
void refuse(const Caller& caller, Hello::Fault why);

/// The endpoint's TCP port, and its strangers: accepted connections whose hello is still to come.
class Acceptor {
 public:
  Acceptor(const Host& host, std::atomic<bool>& dormant) : host_(host), listener_(host, dormant) {}

  Status listen(std::vector<Fd> sockets);

  [[nodiscard]] bool has_pending() const { return has_pending_ || listener_.has_pending(); }
  /// Whether there are connections that it lacks the descriptors to accept.
  [[nodiscard]] bool backlogged() const { return listener_.resting(); }
  /// Misses none whose hello has reached this host. Throws std::bad_alloc.
  std::list<Caller> admit();
  /// Has a caller whose inquiry has been answered wait for its next hello. Throws std::bad_alloc.
  void await_greeting(const Caller& caller);
  Time tick(Time now);

 private:
  struct Stranger final : Reactor::Handler {
    Stranger(Acceptor& owner, Fd&& accepted);
    Stranger(Acceptor& owner, const Caller& known)
        : acceptor(owner),
          conversation(known.conversation),
          source(known.source),
          begun(true),
          inquired(true) {}
    Stranger(const Stranger&) = delete;
    Stranger& operator=(const Stranger&) = delete;
    ~Stranger() { acceptor.host_.reactor.forget(conversation->socket().fd()); }
    void on_ready(std::uint32_t events) override;

    Acceptor& acceptor;
    std::shared_ptr<Conversation> conversation;
    Ip source;
    bool begun = false;  ///< Its first byte has shown whether it speaks TLS.
    bool inquired = false;
    GreetingReader greeting;
    Time deadline = never;
    bool watched = false;
  };

  bool greet(Stranger& stranger, bool last_chance);
  GreetingReader::State read(Stranger& stranger) const;
  [[nodiscard]] Hello::Fault judge(const Stranger& stranger, bool whole) const;
  void watch(Stranger& stranger);

  Host host_;
  Listener listener_;
  Fd accepted_;  // Until there is memory to make a stranger of it.
  std::list<Stranger> strangers_;
  std::list<Caller> callers_;
  std::uint64_t turned_away_ = 0;
  bool has_pending_ = false;
};

}  // namespace sennit::detail::net

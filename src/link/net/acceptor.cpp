#include "link/net/acceptor.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/bytes.hpp"

namespace sennit::detail::net {

void refuse(const Caller& caller, Hello::Fault why) {
  if (why != Hello::Fault::foreign)
    caller.conversation->say_last({{.kind = Hello::Kind::refusal, .fault = why}});
}

Acceptor::Stranger::Stranger(Acceptor& owner, Fd&& accepted)
    : acceptor(owner),
      conversation(
          std::make_shared<Conversation>(std::move(accepted), owner.host_.settings.unreachable_timeout)),
      source(conversation->socket().peer_ip()) {}

void Acceptor::Stranger::on_ready(std::uint32_t /*events*/) { acceptor.has_pending_ = true; }

Status Acceptor::listen(std::vector<Fd> sockets) {
  for (Fd& socket : sockets) {
    if (Status listening = listener_.listen(std::move(socket)); !listening) return listening;
  }
  return {};
}

std::list<Caller> Acceptor::admit() {
  constexpr std::size_t max_strangers = 1024;
  has_pending_ = true;  // Stays set if this throws.
  // Bounded, so that a flood of connections cannot hold up the poll.
  for (int count = 0; count < SOMAXCONN; ++count) {
    if (!accepted_) accepted_ = listener_.accept();
    if (!accepted_) break;
    Stranger& stranger = strangers_.emplace_back(*this, std::move(accepted_));
    greet(stranger, false) ? strangers_.pop_back() : watch(stranger);
    if (strangers_.size() > max_strangers && greet(strangers_.front(), true)) strangers_.pop_front();
  }
  strangers_.remove_if([&](Stranger& stranger) { return greet(stranger, false); });
  has_pending_ = false;
  return std::exchange(callers_, {});
}

void Acceptor::await_greeting(const Caller& caller) { watch(strangers_.emplace_back(*this, caller)); }

void Acceptor::watch(Stranger& stranger) {
  stranger.watched = host_.reactor.watch(stranger.conversation->socket().fd(), EPOLLIN, stranger) &&
                     stranger.conversation->flush();
}

GreetingReader::State Acceptor::read(Stranger& stranger) const {
  Conversation& conversation = *stranger.conversation;
  if (!stranger.begun && host_.self.tls != nullptr) {
    const std::optional<std::byte> first = conversation.socket().peek();
    if (!first)
      return conversation.socket().ended() ? GreetingReader::State::ended : GreetingReader::State::incomplete;
    if (first == tls_handshake && !conversation.encrypt(host_.self.tls, false))
      return GreetingReader::State::ended;
  }
  stranger.begun = true;
  const GreetingReader::State state = stranger.greeting.read(conversation);
  if (!conversation.flush()) stranger.watched = false;  // So that the next tick tries again.
  return state;
}

Hello::Fault Acceptor::judge(const Stranger& stranger, bool whole) const {
  const Hello& hello = stranger.greeting.hello();
  if (stranger.conversation->rejected() || (whole && bytes_of(hello)[0] == tls_handshake))
    return Hello::Fault::key;
  const Hello::Fault fault = whole ? host_.self.check(hello) : Hello::Fault::foreign;
  const bool exposed =
      host_.self.tls != nullptr && !stranger.conversation->encrypted() && hello.kind != Hello::Kind::farewell;
  return fault == Hello::Fault::none && exposed ? Hello::Fault::key : fault;
}

/// Returns whether it has been admitted or refused.
bool Acceptor::greet(Stranger& stranger, bool last_chance) try {
  const GreetingReader::State state = read(stranger);
  if (state == GreetingReader::State::incomplete && !last_chance) return false;
  if (state != GreetingReader::State::whole && stranger.inquired) return true;  // It has taken another link.
  Caller caller{stranger.conversation, stranger.greeting.hello(), stranger.source};
  if (const Hello::Fault fault = judge(stranger, state == GreetingReader::State::whole);
      fault != Hello::Fault::none) {
    host_.log.info("turned away a TCP connection ({} so far): {}", ++turned_away_,
                   caller.hello.explain(fault).message());
    refuse(caller, fault);
  } else {
    callers_.push_back(std::move(caller));
    has_pending_ = true;
  }
  return true;
} catch (const std::bad_alloc&) {
  stranger.watched = false;  // So that the next tick tries again.
  return last_chance;
}

Time Acceptor::tick(Time now) {
  Time next = listener_.tick(now);
  strangers_.remove_if([&](Stranger& stranger) {
    stranger.deadline = std::min(stranger.deadline, after(now, host_.settings.unreachable_timeout));
    next = std::min(next, stranger.deadline);
    if (now >= stranger.deadline) return greet(stranger, true);
    if (stranger.watched) return false;
    next = std::min(next, now + retry_delay);
    watch(stranger);
    return greet(stranger, false);
  });
  return next;
}

}  // namespace sennit::detail::net

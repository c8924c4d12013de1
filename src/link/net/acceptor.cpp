#include "link/net/acceptor.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/bytes.hpp"

namespace sennit::detail::net {

void refuse(const Caller& caller, Hello::Fault why) {
  if (why != Hello::Fault::foreign)
    caller.socket->write_last(bytes_of(Hello{.kind = Hello::Kind::refusal, .fault = why}));
}

Acceptor::Stranger::Stranger(Acceptor& owner, Fd&& accepted)
    : acceptor(owner),
      socket(std::make_shared<Socket>(std::move(accepted), owner.host_.settings.unreachable_timeout)) {}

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

void Acceptor::watch(Stranger& stranger) {
  stranger.watched = host_.reactor.watch(stranger.socket->fd(), EPOLLIN, stranger);
}

/// Returns whether it has been admitted or refused.
bool Acceptor::greet(Stranger& stranger, bool last_chance) try {
  const HelloReader::State state = stranger.greeting.read(*stranger.socket);
  if (state == HelloReader::State::incomplete && !last_chance) return false;
  Caller caller{stranger.socket, stranger.greeting.hello()};
  const Hello::Fault fault =
      state == HelloReader::State::whole ? host_.self.check(caller.hello) : Hello::Fault::foreign;
  if (fault != Hello::Fault::none) {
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

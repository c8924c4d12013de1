#include "link/tcp/porch.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/bytes.hpp"

namespace sennit::detail::tcp {

void refuse(const Caller& caller, Hello::Fault why) {
  if (why != Hello::Fault::foreign)
    caller.socket->write(bytes_of(Hello{.kind = Hello::Kind::refusal, .fault = why}));
}

void Porch::Stranger::on_ready(std::uint32_t /*events*/) { porch.knocked_ = true; }

std::list<Caller> Porch::admit() {
  constexpr std::size_t max_strangers = 1024;
  // A whole backlog, but not an endless stream.
  for (int count = 0; count < SOMAXCONN; ++count) {
    Fd accepted = listener_.accept();
    if (!accepted) break;
    Stranger& stranger = strangers_.emplace_back(
        *this, std::make_shared<Socket>(std::move(accepted), host_.settings.unreachable_timeout));
    if (greet(stranger, false) || !host_.reactor.watch(stranger.socket->fd(), EPOLLIN, stranger))
      strangers_.pop_back();
    if (strangers_.size() > max_strangers && greet(strangers_.front(), true)) strangers_.pop_front();
  }
  strangers_.remove_if([&](Stranger& stranger) { return greet(stranger, false); });
  knocked_ = false;
  return std::exchange(callers_, {});
}

/// Returns whether it is a stranger no longer.
bool Porch::greet(Stranger& stranger, bool last_chance) try {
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
    knocked_ = true;
  }
  return true;
} catch (const std::bad_alloc&) {
  return true;
}

Time Porch::tick(Time now) {
  Time next = listener_.tick(now);
  strangers_.remove_if([&](Stranger& stranger) {
    stranger.deadline = std::min(stranger.deadline, after(now, host_.settings.unreachable_timeout));
    next = std::min(next, stranger.deadline);
    return now >= stranger.deadline && greet(stranger, true);
  });
  return next;
}

}  // namespace sennit::detail::tcp

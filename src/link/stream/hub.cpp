#include "link/stream/hub.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <bit>

namespace sennit::detail::nic {

Bell::~Bell() {
  if (reactor_ != nullptr) reactor_->forget(event_);
}

Status Bell::hang(Reactor& reactor, bool& dormant) {
  reactor_ = &reactor;
  dormant_ = &dormant;
  event_ = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return event_ && reactor.watch(event_, EPOLLIN, *this) ? Status() : system_failure("create an eventfd");
}

void Bell::ring() const { eventfd_write(event_.get(), 1); }

void Bell::on_ready(std::uint32_t /*events*/) {
  eventfd_t ignored = 0;
  eventfd_read(event_.get(), &ignored);
  rung = true;
  *dormant_ = false;
}

Hub::Hub(const Host& endpoint, Reactor sockets, Transports opened)
    : sockets_(std::move(sockets)),
      host{endpoint.settings, endpoint.log, sockets_, endpoint.self},
      transports(std::move(opened)) {}

Stream& Hub::add_stream(const Contact& contact) {
  for (auto* list : {&stirred_, &timed_, &raised_}) list->reserve(std::bit_ceil(streams_.size() + 1));
  Stream& stream = streams_.emplace_back(*this, contact);
  stream.place = std::prev(streams_.end());
  return stream;
}

void Hub::remove(Stream& stream) {
  stream.hang_up();
  for (auto* list : {&stirred_, &timed_, &raised_}) std::erase(*list, &stream);
  streams_.erase(stream.place);
  service.nudge();
}

void Hub::admit() {
  constexpr std::size_t most_inquiries = 1024;  // They need no address, and wait for the program's next poll.
  std::list<tcp::Caller> admitted = acceptor_.admit();
  admitted.remove_if([&](const tcp::Caller& caller) {
    if (caller.hello.kind == Hello::Kind::lifeline) welcome(caller);
    return caller.hello.kind == Hello::Kind::lifeline ||
           (caller.hello.kind == Hello::Kind::inquiry && callers.size() >= most_inquiries);
  });
  if (!admitted.empty()) caller_bell.ring();
  callers.splice(callers.end(), admitted);
}

void Hub::welcome(const tcp::Caller& caller) try {
  const Contact& from = caller.hello.from;
  // A firewall may let only the peer dial, so its connection takes the place of one that is getting nowhere.
  const auto ours = std::ranges::find_if(timed_, [&](const Stream* each) {
    return each->contact().incarnation == from.incarnation && each->unheard();
  });
  (ours != timed_.end() ? **ours : add_stream(from)).answer(caller.socket);
} catch (const std::bad_alloc&) {
  // The caller sees its connection end.
}

void Hub::hear() {
  sockets_.poll(Duration::zero());
  if (acceptor_.has_pending()) admit();
  tend_stirred();
}

bool Hub::poll_carriers(Sink* sink) {
  sink_ = sink;
  polling_ = true;
  bool worked = false;
  for (const auto& transport : transports) worked |= transport != nullptr && transport->poll();
  polling_ = false;
  sink_ = nullptr;
  return worked;
}

bool Hub::turn(Sink* sink) {
  const bool worked = poll_carriers(sink);
  tend_stirred();
  return worked;
}

void Hub::drain() {
  // More than any queue holds, but not an endless stream.
  for (int polls = 0; polls < 4096 && poll_carriers(nullptr);) ++polls;
}

void Hub::tend_stirred() {
  while (!stirred_.empty()) {
    Stream& stream = *stirred_.back();
    stirred_.pop_back();
    stream.due = stream.advance();
    stream.stirred = false;
    if (stream.due == never) continue;
    next_due_ = std::min(next_due_, stream.due);
    if (!std::exchange(stream.timed, true)) timed_.push_back(&stream);
  }
}

Time Hub::tick(Time now) {
  if (now >= next_due_) {
    next_due_ = never;
    std::erase_if(timed_, [&](Stream* stream) {
      stream->due <= now ? schedule(*stream) : void(next_due_ = std::min(next_due_, stream->due));
      return !(stream->timed = stream->due > now && stream->due != never);
    });
  }
  tend_stirred();
  Time next = std::min(next_due_, acceptor_.tick(now));
  if (acceptor_.has_pending()) sockets_.wake();
  for (const auto& transport : transports) {
    if (transport != nullptr) next = std::min(next, transport->tick(now));
  }
  return next;
}

Duration Hub::serve(std::span<pollfd, Service::max_descriptors> descriptors) {
  std::ranges::fill(descriptors, pollfd{-1, POLLIN, 0});
  const bool worked = turn();
  const Time now = SystemClock().now();
  const Time due = due_as_served_ = tick(now);
  if (worked) return Duration::zero();
  Duration span = due == never ? forever : due - now;
  for (std::size_t i = 0; i < transports.size(); ++i) {
    if (transports[i] == nullptr) continue;
    span = std::min(span, transports[i]->arm());
    descriptors[i].fd = transports[i]->descriptor();
  }
  // What came before the arming announces nothing.
  return turn() ? Duration::zero() : span;
}

void Hub::raise(Stream& stream) {
  if (std::exchange(stream.raised, true)) return;
  if (raised_.empty() && sink_ == nullptr) stream_bell.ring();
  raised_.push_back(&stream);
}

Stream* Hub::take_raised() {
  if (raised_.empty()) return nullptr;
  Stream* stream = raised_.front();
  raised_.erase(raised_.begin());
  stream->raised = false;
  return stream;
}

}  // namespace sennit::detail::nic

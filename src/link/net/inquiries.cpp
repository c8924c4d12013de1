#include "link/net/inquiries.hpp"

namespace sennit::detail::net {

void Inquiries::add(Peer peer, const Contact& port, std::vector<Candidate> candidates) {
  inquiries_.emplace(peer, Inquiry{port, std::move(candidates)});
}

Time Inquiries::tick(Time now, Sink& sink) {
  Time next = never;
  for (auto each = inquiries_.begin(); each != inquiries_.end();) {
    auto& [peer, inquiry] = *each;
    const bool over = now >= inquiry.due && advance(peer, inquiry, now, sink);
    // What was found may have made work that nothing else will wake the endpoint for.
    next = std::min(next, over ? now : inquiry.due);
    each = over ? inquiries_.erase(each) : std::next(each);
  }
  return next;
}

std::shared_ptr<Conversation> Inquiries::take_conversation(const Contact& found) {
  if (answered_ == nullptr || (found.links & Contact::dial_as_given) == 0 ||
      answered_->answer().hello.from.incarnation != found.incarnation)
    return nullptr;
  return std::exchange(answered_, nullptr)->conversation();
}

/// Returns whether the inquiry is over.
bool Inquiries::advance(Peer peer, Inquiry& inquiry, Time now, Sink& sink) {
  constexpr Duration retry_interval = 50ms;
  inquiry.deadline = std::min(inquiry.deadline, after(now, host_.settings.connect_timeout));
  if (!inquiry.dial)
    inquiry.dial.emplace(host_.self, inquiry.port, inquiry.candidates, host_.settings.unreachable_timeout,
                         Dial::Purpose{});
  Dial& dial = *inquiry.dial;
  const Dial::State state = dial.advance(now);
  if (state == Dial::State::answered) {
    const Contact& found = dial.answer().hello.from;
    Contact route = found;
    route.links |= Contact::dial_as_given;
    route.ips = {dial.candidate().ip};
    route.port = inquiry.port.port;
    answered_ = &dial;
    sink.on_found(peer, found, route);
    answered_ = nullptr;
    return true;
  }
  inquiry.due = dial.due();
  const bool refused = state == Dial::State::failed && dial.refused();
  if (state == Dial::State::failed) {
    inquiry.failure = dial.failure();
    inquiry.dial.reset();
    inquiry.due = now + retry_interval;
  }
  if (!refused && now < inquiry.deadline) return false;
  host_.log.warn("cannot reach {}{}: {}", inquiry.port.location(),
                 refused ? "" : " within SENNIT_CONNECT_TIMEOUT", inquiry.failure.message());
  sink.on_gone(peer, inquiry.failure.code());
  return true;
}

}  // namespace sennit::detail::net

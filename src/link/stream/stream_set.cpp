#include "link/stream/stream_set.hpp"

#include <bit>

namespace sennit::detail::stream {

static_assert(tcp_transport <= ServiceThread::max_descriptors);

StreamSet::StreamSet(const Host& endpoint, Nics opened, std::optional<Reactor> sockets,
                     std::atomic<bool>& dormant, Urgency& urgency)
    : sockets_(std::move(sockets)),
      host(endpoint),
      nics(std::move(opened)),
      tcp(host, urgency),
      acceptor({host.settings, host.log, control_reactor(), host.self}, dormant),
      dormant_(dormant),
      service(*this, sockets_ ? sockets_->descriptor() : -1) {}

Stream& StreamSet::add(const Contact& contact) {
  for (auto* list : {&scheduled_, &timed_, &news_}) list->reserve(std::bit_ceil(streams_.size() + 1));
  return streams_
      .emplace(std::piecewise_construct, std::tuple(contact.incarnation), std::tie(*this, contact))
      ->second;
}

void StreamSet::prepare_to_report() {
  tcp.prepare();
  for (auto* list : {&mending_, &lenders_}) list->reserve(std::bit_ceil(streams_.size() + 1));
}

Stream* StreamSet::find_named(const Hello& hello) {
  return find(hello.from.incarnation, [&](const Stream& each) { return each.is_named_by(hello); });
}

void StreamSet::mend(Stream& stream, Time now) {
  const bool listed = stream.mend_at != never;
  stream.mend_at = stream.mend(now);
  if (listed == (stream.mend_at != never)) return;
  listed ? void(std::erase(mending_, &stream)) : mending_.push_back(&stream);
}

Time StreamSet::mend_due(Time now) {
  Time next = never;
  std::erase_if(mending_, [&](Stream* stream) {
    if (now >= stream->mend_at) stream->mend_at = stream->mend(now);
    next = std::min(next, stream->mend_at);
    return stream->mend_at == never;
  });
  return next;
}

void StreamSet::await_release(Stream& stream) {
  if (!std::exchange(stream.lending, true)) lenders_.push_back(&stream);
}

void StreamSet::remove(Stream& stream) {
  stream.hang_up();
  for (auto* list : {&scheduled_, &timed_, &news_, &mending_, &lenders_}) std::erase(*list, &stream);
  auto place = streams_.lower_bound(stream.contact().incarnation);
  while (&place->second != &stream) ++place;
  streams_.erase(place);
  if (has_nics()) service.note_work();
}

void StreamSet::accept() {
  constexpr std::size_t most_inquiries = 1024;  // They need no address, and wait for the program's next poll.
  std::list<net::Caller> admitted = acceptor.admit();
  for (auto next = admitted.begin(); next != admitted.end();) {
    const auto caller = next++;
    if (caller->hello.kind == Hello::Kind::wireup && has_nics() && find_named(caller->hello) == nullptr) {
      answer_wireup(*caller, false) ? void(admitted.erase(caller))
                                    : crossed_.splice(crossed_.end(), admitted, caller);
    } else if (caller->hello.kind == Hello::Kind::inquiry && callers.size() >= most_inquiries) {
      admitted.erase(caller);
    }
  }
  if (!admitted.empty()) wake_endpoint();
  callers.splice(callers.end(), admitted);
  if (has_nics()) service.note_work();
}

/// If both sides have dialled, the stream of the one with the lesser incarnation serves both, so that they
/// use one queue pair. The other gives up its own, and says so. False if the caller is to wait for that.
bool StreamSet::answer_wireup(const net::Caller& caller, bool crossed) try {
  const Contact& from = caller.hello.from;
  if (find(from.incarnation, [&](const Stream& each) { return each.replaces(caller.hello); })) return true;
  // A firewall may let only the peer dial, so its connection also takes the place of one that is getting
  // nowhere.
  Stream* ours =
      crossed ? nullptr : find(from.incarnation, [](const Stream& each) { return each.unheard(); });
  if (ours == nullptr) {
    ours = find(from.incarnation, [](const Stream& each) { return each.unanswered(); });
    if (ours != nullptr && host.self.contact.incarnation < from.incarnation) return false;
  }
  if (ours != nullptr) {
    ours->answer(caller);
    return true;
  }
  const auto forget = [&](Stream* stream) { remove(*stream); };
  std::unique_ptr<Stream, decltype(forget)> stream(&add(from), forget);
  stream->answer(caller);
  (void)stream.release();  // NOLINT(bugprone-unused-return-value): the set owns it.
  return true;
} catch (const std::bad_alloc&) {
  return true;  // The caller sees its connection end, and tries again.
}

bool StreamSet::poll_nics(Sink* sink) {
  sink_ = sink;
  polling_ = true;
  bool worked = false;
  for (const auto& nic : nics) worked |= nic != nullptr && nic->poll();
  polling_ = false;
  sink_ = nullptr;
  if (worked) service.note_work();
  return worked;
}

bool StreamSet::poll(Sink* sink) {
  const bool worked = has_nics() && poll_nics(sink);
  advance_scheduled();
  return worked;
}

void StreamSet::drain() {
  // More than any queue holds, but not an endless stream.
  for (int polls = 0; polls < 4096 && poll_nics(nullptr);) ++polls;
}

void StreamSet::schedule(Stream& stream) {
  service.note_work();
  if (std::exchange(stream.scheduled, true)) return;
  scheduled_.push_back(&stream);
  busy_.store(true, std::memory_order_relaxed);
}

void StreamSet::advance_scheduled() {
  while (!scheduled_.empty()) {
    Stream& stream = *scheduled_.back();
    scheduled_.pop_back();
    stream.due = stream.advance();
    stream.scheduled = false;
    if (stream.due == never) continue;
    next_due_ = std::min(next_due_, stream.due);
    if (!std::exchange(stream.timed, true)) timed_.push_back(&stream);
  }
}

Time StreamSet::tick(Time now) {
  if (now >= next_due_) {
    next_due_ = never;
    std::erase_if(timed_, [&](Stream* stream) {
      stream->due <= now ? schedule(*stream) : void(next_due_ = std::min(next_due_, stream->due));
      return !(stream->timed = stream->due > now && stream->due != never);
    });
  }
  Time next = has_nics() ? acceptor.tick(now) : never;
  if (has_nics() && acceptor.has_pending()) accept();
  crossed_.remove_if([&](const net::Caller& caller) { return answer_wireup(caller, true); });
  if (!crossed_.empty()) next = std::min(next, now + 20ms);
  advance_scheduled();
  next = std::min(next, next_due_);
  for (const auto& nic : nics) {
    if (nic != nullptr) next = std::min(next, nic->tick(now));
  }
  // The timers are the service thread's whenever the endpoint sleeps, so it must hear of a new one.
  if (service.serving()) service_due_ = next;
  if (next < service_due_) service.note_work();
  return next;
}

void StreamSet::serve_sockets() {
  control_reactor().poll(Duration::zero());
  if (acceptor.has_pending()) accept();
  advance_scheduled();
}

Duration StreamSet::serve(std::span<pollfd, ServiceThread::max_descriptors> descriptors) {
  std::ranges::fill(descriptors, pollfd{-1, POLLIN, 0});
  end_burst();
  const bool worked = poll();
  const Time now = SystemClock().now();
  const Time due = tick(now);
  if (worked) return Duration::zero();
  Duration span = due == never ? forever : due - now;
  for (std::size_t i = 0; i < nics.size(); ++i) {
    if (nics[i] == nullptr) continue;
    span = std::min(span, nics[i]->arm());
    descriptors[i].fd = nics[i]->descriptor();
  }
  // What came before the arming announces nothing.
  return poll() ? Duration::zero() : span;
}

void StreamSet::wake_endpoint() {
  busy_.store(true, std::memory_order_relaxed);
  if (dormant_) dormant_ = false;
  if (service.serving()) host.reactor.wake();
}

void StreamSet::note_news(Stream& stream) {
  if (std::exchange(stream.has_news, true)) return;
  if (news_.empty()) wake_endpoint();
  news_.push_back(&stream);
}

Stream* StreamSet::take_news() {
  if (news_.empty()) return nullptr;
  Stream* stream = news_.front();
  news_.erase(news_.begin());
  stream->has_news = false;
  return stream;
}

}  // namespace sennit::detail::stream

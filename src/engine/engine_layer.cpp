// The messages of the collectives, which the user never sees.

#include "engine/engine.hpp"

namespace sennit::detail {
namespace {

unsigned marks_of(Space space) {
  return wire::marks(0, space == Space::notice ? wire::Header::for_notice : wire::Header::for_collective);
}

}  // namespace

std::optional<Contact> Engine::identity_of(Peer peer) const {
  const Channel* channel = core_.channels.find(peer);
  if (channel == nullptr) return contact_of(peer);
  return channel->entry.found != nullptr ? *channel->entry.found : contact_of(channel->peer);
}

bool Engine::send_at_once(const Internal& how, Bytes message, std::uint32_t data) {
  return sender_.send_at_once(how.peer, how.tag, message, data, marks_of(how.space));
}

Errc Engine::send(const Internal& how, Bytes message, std::uint32_t data, Level level) {
  const SendOptions options{.context = how.next, .data = data, .level = level};
  const auto prepare = [&](Send& send) {
    send.operation = Operation::send;
    send.reporting.internal = true;
    send.tag = how.tag;
    send.marks = marks_of(how.space);
    send.bytes = Segments<Bytes>(message);
  };
  return sender_.submit(*core_.channels.get(how.peer), Operation::collective, options, prepare).code();
}

void Engine::receive(const Internal& how, MutableBytes buffer) { post_internal(how, Segments(buffer)); }

void Engine::receive(const Internal& how, const Unpacker& into) {
  rendezvous_receiver_.expect_packed();
  post_internal(how, Segments<MutableBytes>(into));
}

void Engine::post_internal(const Internal& how, Segments<MutableBytes> buffer) {
  Channel* source = how.peer != any_peer ? core_.channels.get(how.peer) : nullptr;
  Receive& receive = open_receive({.context = how.next}, std::move(buffer));
  receive.reporting.internal = true;
  receive.pattern = pattern_of(source, how.tag, 0);
  receive.space = how.space;
  receiver_.post(receive, source);
}

void Engine::share(Peer peer, Key key) {
  target_.share(*core_.channels.get(peer), regions_.grant({key}, 0, {true, true}));
}

[[gnu::noinline]] bool Engine::advance_layer() {
  polled_work_.for_each([](Polled& work) { work.poll(); });
  const bool any = core_.completions.any_due();
  if (any) core_.completions.resume_due();
  return any;
}

void Engine::retire(std::uint64_t tag) noexcept try { receiver_.retire(tag); } catch (const std::bad_alloc&) {
  // The messages are then kept until the endpoint closes.
}

void Engine::cancel(Continuation& next) noexcept {
  canceller_.cancel_all(next);
  core_.completions.unschedule(next);
}

}  // namespace sennit::detail

// Messages and calls.

#include "objects.hpp"

namespace sennit::python {
namespace {

Level level_of(std::string_view name) {
  constexpr std::array<std::string_view, 4> names{"reusable", "arrived", "delivered", "matched"};
  return static_cast<Level>(index_of(name, names, "completion level"));
}

/// Ends a short send within the call, which spares collecting its completion. Not before the peer has been
/// reached, since nobody would hear that it cannot be.
bool inject(const OperationObject& it, Peer peer, std::uint64_t tag, Bytes bytes, Data data) {
  if (!it.session().has_reached(peer) || !it.endpoint().inject(peer, tag, bytes, {.data = data}))
    return false;
  it.pending->done = {.size = bytes.size(), .tag = tag, .peer = peer, .tagged = true};
  it.pending->ended.store(true, std::memory_order_relaxed);
  it.pending->release_memory();
  return true;
}

OperationObject send(const EndpointObject& self, PeerNumber peer, nb::handle message, std::uint64_t tag,
                     Data data, std::string_view level, Timeout timeout) {
  OperationObject it(self);
  const Bytes bytes = it.source().hold(message, "message");
  if (bytes.size() <= max_inject_size && !timeout && level == "reusable" &&
      inject(it, Peer{peer}, tag, bytes, data))
    return it;
  const SendOptions options{
      .context = it.context(), .data = data, .level = level_of(level), .timeout = duration_of(timeout)};
  return std::move(it).post(
      bytes.size(), [&](Endpoint& endpoint) { return endpoint.send(Peer{peer}, tag, bytes, options); });
}

OperationObject receive(const EndpointObject& self, std::optional<PeerNumber> peer, nb::handle buffer,
                        std::uint64_t tag, std::uint64_t ignore, Timeout timeout) {
  OperationObject it(self);
  const MutableBytes room = it.target().hold_writable(buffer, "buffer");
  const ReceiveOptions options{.context = it.context(), .ignore = ignore, .timeout = duration_of(timeout)};
  return std::move(it).post(room.size(), [&](Endpoint& endpoint) {
    return endpoint.receive(peer_or_any(peer), tag, room, options);
  });
}

std::optional<Completion> probe(const EndpointObject& self, std::optional<PeerNumber> peer, std::uint64_t tag,
                                std::uint64_t ignore) {
  const Result<Envelope> found = self.endpoint().probe(peer_or_any(peer), tag, ignore);
  if (found.status() == Errc::not_found) return std::nullopt;
  check(found.status());
  return Completion{.size = found->size,
                    .tag = found->tag,
                    .data = found->data.value_or(0),
                    .peer = found->peer,
                    .operation = Operation::receive,
                    .tagged = true,
                    .has_data = found->data.has_value()};
}

std::size_t discard(const EndpointObject& self, std::optional<PeerNumber> peer, std::uint64_t tag,
                    std::uint64_t ignore) {
  for (std::size_t count = 0;; ++count) {
    const Result<Claim> found = self.endpoint().claim(peer_or_any(peer), tag, ignore);
    if (found.status() == Errc::not_found) return count;
    check(self.endpoint().discard(checked(found)));
  }
}

OperationObject flush(const EndpointObject& self, std::optional<PeerNumber> peer, std::string_view level,
                      Timeout timeout) {
  OperationObject it(self);
  const FlushOptions options{
      .context = it.context(), .level = level_of(level), .timeout = duration_of(timeout)};
  return std::move(it).post(0,
                            [&](Endpoint& endpoint) { return endpoint.flush(peer_or_any(peer), options); });
}

OperationObject call(const EndpointObject& self, PeerNumber peer, std::uint16_t handler, nb::handle message,
                     nb::handle reply, Data data, Timeout timeout) {
  OperationObject it(self);
  const Bytes bytes = it.source().hold(message, "message");
  const MutableBytes room =
      reply.is_none() ? MutableBytes() : it.target().hold_writable(reply, "buffer for the reply");
  const CallOptions options{.context = it.context(), .data = data, .timeout = duration_of(timeout)};
  return std::move(it).post(bytes.size(), [&](Endpoint& endpoint) {
    return endpoint.call(Peer{peer}, HandlerId{handler}, bytes, room, options);
  });
}

struct CallObject {
  std::shared_ptr<Session> session;
  Peer peer;
  Ticket ticket;
  Data data;
  nb::bytes message;
};

/// A caller that has gone, or an endpoint that has closed, leaves nobody to answer.
void answer(const CallObject& call, nb::handle reply, bool failed) {
  const auto pending = std::make_shared<Pending>();
  const Bytes bytes = reply.is_none() ? Bytes() : pending->buffers[0].hold(reply, "reply");
  if (!bytes.empty() && is_gpu_memory(bytes.data())) throw nb::buffer_error("a reply cannot be on a GPU");
  // A short one is copied, so that it needs no completion.
  if (bytes.size() <= max_inject_size) {
    if (!call.session->closed()) (void)call.session->endpoint().reply(call.ticket, bytes, {.failed = failed});
    return;
  }
  try {
    call.session->post(pending, true, [&](Endpoint& endpoint) {
      return endpoint.reply(call.ticket, bytes, {.context = pending.get(), .borrow = true});
    });
  } catch (const nb::python_error& error) {
    if (!error.matches(nb::module_::import_("sennit._errors").attr("Error"))) throw;
    return;
  }
  // Only so that the dispatcher lets go of the buffer as soon as it is sent.
  call.session->add_callback(*pending, nb::cpp_function([] {}));
}

nb::object take_work(Session& session) {
  std::vector<nb::object> callbacks;
  std::vector<std::pair<nb::object, Call>> calls;
  const bool open = session.take_work(callbacks, calls);
  nb::list served;
  for (const auto& [handler, it] : calls) {
    served.append(nb::make_tuple(handler, CallObject{session.shared_from_this(), it.peer, it.ticket, it.data,
                                                     nb::bytes(it.message.data(), it.message.size())}));
  }
  return nb::make_tuple(open, callbacks, served);
}

void set_handler(const EndpointObject& self, std::uint16_t id, const std::optional<nb::callable>& handler) {
  self.session().set_handler(HandlerId{id},
                             handler ? nb::module_::import_("sennit._dispatch").attr("server_for")(*handler)
                                     : nb::object(nb::none()));
}

}  // namespace

void bind_messages(nb::module_& module, EndpointClass& endpoint) {
  nb::class_<Session>(module, "_Session").def("take_work", take_work);
  nb::class_<CallObject>(module, "Call", "A peer's call, as its handler sees it.")
      .def_prop_ro("peer", [](const CallObject& it) { return static_cast<PeerNumber>(it.peer); })
      .def_ro("message", &CallObject::message)
      .def_ro("data", &CallObject::data)
      .def("_answer", answer, "reply"_a.none(), "failed"_a = false);

  endpoint
      .def("send", send, "peer"_a, "message"_a, "tag"_a = 0, nb::kw_only(), "data"_a = nb::none(),
           "level"_a = "reusable", "timeout"_a = nb::none(),
           "Starts to send a buffer's bytes. Do not change them until the operation has ended.")
      .def("receive", receive, "peer"_a.none(), "buffer"_a, "tag"_a = 0, nb::kw_only(), "ignore"_a = 0,
           "timeout"_a = nb::none(), "Starts to receive into a buffer, from any peer if that is None.")
      .def("probe", probe, "peer"_a.none(), "tag"_a = 0, nb::kw_only(), "ignore"_a = 0,
           "Describes the message that such a receive would get now, if there is one.")
      .def("discard", discard, "peer"_a.none(), "tag"_a = 0, nb::kw_only(), "ignore"_a = 0,
           "Drops the messages that have come and match, and returns how many there were.")
      .def("flush", flush, "peer"_a = nb::none(), nb::kw_only(), "level"_a = "arrived",
           "timeout"_a = nb::none(),
           "Ends when all earlier operations to a peer, or to every peer, have reached the level.")
      .def("call", call, "peer"_a, "handler"_a, "message"_a, "reply"_a = nb::none(), nb::kw_only(),
           "data"_a = nb::none(), "timeout"_a = nb::none(),
           "Runs a peer's handler, and ends when its reply is in the buffer.")
      .def("set_handler", set_handler, "id"_a, "handler"_a.none(),
           "Has handler(call) serve the calls that name id, and return each one's reply. A function runs on "
           "the "
           "dispatcher thread, and a coroutine function on the event loop that is running now.")
      .def(
          "serve", [](const EndpointObject& self) { check(self.endpoint().serve()); },
          "Lets calls reach their handlers, after hold_calls.");
}

}  // namespace sennit::python

// The module, and the endpoint's own methods.

#include <fmt/format.h>

#include "objects.hpp"

namespace sennit::python {
namespace {

void open_endpoint(EndpointObject* self, std::optional<std::string> listen,
                   std::optional<std::map<std::string, std::string>> settings, bool peer_events,
                   bool hold_calls) {
  nb::module_::import_("sennit._leaving").attr("close_endpoints_at_exit")();
  // The bindings keep every buffer alive, so the endpoint's thread may use them at any time.
  const EndpointOptions options{
      .settings = std::move(settings).value_or(std::map<std::string, std::string>()),
      .background_progress = true,
      .peer_events = peer_events,
      .hold_calls = hold_calls,
      .listen = std::move(listen).value_or("")};
  new (self) EndpointObject{std::make_shared<Owner>(Session::open(options))};
}

PeerNumber add_peer(const EndpointObject& self, std::string_view address) {
  const Address resolved = checked(without_gil([&] { return Address::resolve(address); }));
  return static_cast<PeerNumber>(checked(self.endpoint().add_peer(resolved)));
}

std::map<PeerNumber, Errc> close(const EndpointObject& self, Timeout timeout) {
  const CloseReport report =
      self.session().close(timeout ? std::optional(duration_of(timeout)) : std::nullopt, false);
  std::map<PeerNumber, Errc> unconfirmed;
  for (const auto& [peer, reason] : report.unconfirmed) {
    if (peer != any_peer) unconfirmed[static_cast<PeerNumber>(peer)] = reason;
  }
  return unconfirmed;
}

void leave(const EndpointObject& self, nb::handle /*type*/, nb::handle error, nb::handle /*traceback*/) {
  const bool exits_well = nb::isinstance(error, PyExc_SystemExit) && !nb::bool_(error.attr("code"));
  const bool failing = !error.is_none() && !exits_well && !nb::isinstance(error, PyExc_GeneratorExit);
  (void)self.session().close({}, failing);
}

OperationObject watch(const EndpointObject& self, PeerNumber peer) {
  OperationObject it(self);
  void* const context = it.context();
  return std::move(it).post(0, [&](Endpoint& endpoint) { return endpoint.watch(Peer{peer}, context); });
}

OperationObject next_event(const EndpointObject& self) {
  OperationObject it(self);
  self.session().await_event(it.pending);
  return it;
}

/// Shows the garbage collector the handlers, which may refer to their endpoint, unless more than it holds
/// them.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const std::shared_ptr<Owner>& owner = nb::inst_ptr<EndpointObject>(self)->owner;
  if (owner.use_count() != 1) return 0;
  for (const auto& [id, handler] : owner->session().handlers()) Py_VISIT(handler.ptr());
  return 0;
}

void bind_endpoint(EndpointClass& endpoint) {
  using Self = const EndpointObject&;
  endpoint
      .def("__init__", open_endpoint, nb::kw_only(), "listen"_a = nb::none(), "settings"_a = nb::none(),
           "peer_events"_a = false, "hold_calls"_a = false)
      .def_prop_ro(
          "address", [](Self self) { return self.session().address().to_string(); },
          "What a peer gives to add_peer(). Whoever has it can send to this endpoint.")
      .def_prop_ro(
          "location", [](Self self) { return self.session().address().location(); },
          "Its host:port, which is no secret.")
      .def_prop_ro("closed", [](Self self) { return self.session().closed(); })
      .def("add_peer", add_peer, "address"_a,
           "Returns the number of the peer with that address, or that listens at host:port.")
      .def(
          "address_of",
          [](Self self, PeerNumber peer) {
            return checked(self.endpoint().address_of(Peer{peer})).to_string();
          },
          "peer"_a)
      .def(
          "link_to", [](Self self, PeerNumber peer) { return self.endpoint().link_to(Peer{peer}); }, "peer"_a,
          "Such as 'shm' or 'tcp'. It is empty before the first contact.")
      .def(
          "snapshot", [](Self self) { return checked(self.endpoint().snapshot()).to_string(); },
          "Tables of the links, the peers, and what is waiting for what.")
      .def("watch", watch, "peer"_a, "Ends when the peer has gone, with a status that says how.")
      .def("next_event", next_event,
           "Ends with the next notice of a peer's put, get or atomic, or the next peer event.")
      .def("close", close, "timeout"_a = nb::none(),
           "Cancels the receives and waits until the sends have arrived. Returns the peers that may lack a "
           "message, and why.")
      .def(
          "abort", [](Self self) { (void)self.session().close({}, true); },
          "Leaves at once. Peers see a death.")
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", leave, "type"_a.none(), "error"_a.none(), "traceback"_a.none());
}

}  // namespace
}  // namespace sennit::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sennit::python;
  // Objects that daemon threads hold at exit are never freed.
  nb::set_leak_warnings(false);
  module.attr("__version__") = sennit::version();
  module.def("_close_all", Session::close_all, "aborting"_a);

  const std::array<PyType_Slot, 2> slots{{{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {}}};
  EndpointClass endpoint(
      module, "Endpoint",
      "One party to communication. Any thread may use it, and it makes progress by itself.",
      nb::is_weak_referenceable(), nb::type_slots(slots.data()));
  bind_operations(module);
  bind_endpoint(endpoint);
  bind_messages(module, endpoint);
  bind_memory(module, endpoint);
  bind_groups(module, endpoint);
}

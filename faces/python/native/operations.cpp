// Operations, and how they end.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "objects.hpp"

namespace sennit::python {
namespace {

Completion outcome_of(const OperationObject& it) {
  const Completion& done = it.pending->done;
  it.pending->observed = true;
  // For these two, the status is the news.
  const bool tells = done.operation == Operation::peer_left ||
                     (done.operation == Operation::watch &&
                      (done.status == Errc::peer_closed || done.status == Errc::peer_died ||
                       done.status == Errc::peer_unreachable));
  if (done.status == Errc::ok || tells) return done;
  std::string message =
      it.pending->is_event ? "waiting for an event" : fmt::format("the {}", name_of(done.operation));
  if (done.peer != any_peer)
    fmt::format_to(std::back_inserter(message), " with peer {}", *number_of(done.peer));
  fmt::format_to(std::back_inserter(message), " failed: {}", describe(done.status));
  if (done.status == Errc::truncated)
    fmt::format_to(std::back_inserter(message), " ({} bytes, and room for {})", done.size + done.cut,
                   done.size);
  fail({done.status, std::move(message)}, done.peer);
}

Completion wait_for(const OperationObject& it, Timeout timeout) {
  if (!it.session().wait(*it.pending, duration_of(timeout)))
    fail({Errc::timed_out, "the operation has not ended yet; wait again, or cancel it"});
  return outcome_of(it);
}

void add_done_callback(nb::pointer_and_handle<OperationObject> self, const nb::callable& callback) {
  const nb::object bound = nb::module_::import_("functools").attr("partial")(callback, self.h);
  if (!self.p->session().add_callback(*self.p->pending, bound)) bound();
}

void bind_statuses(nb::module_& module) {
  constexpr std::array names{
      "OK",        "BUSY",          "TRUNCATED",     "CANCELLED",        "NOT_FOUND",
      "TIMED_OUT", "PEER_CLOSED",   "PEER_DIED",     "PEER_UNREACHABLE", "INVALID_ARGUMENT",
      "TOO_LARGE", "NO_RESOURCES",  "FLOODED",       "PROTOCOL_ERROR",   "CLOSED",
      "BAD_KEY",   "ACCESS_DENIED", "OUT_OF_BOUNDS", "NO_HANDLER",       "HANDLER_FAILED",
      "ABANDONED", "AFTER_FAILURE", "MISMATCH"};
  static_assert(names.size() == static_cast<std::size_t>(Errc::mismatch) + 1);
  nb::enum_<Errc> statuses(module, "Status", "How an operation has ended, or why a call was refused.");
  for (std::size_t i = 0; i < names.size(); ++i)
    statuses.value(names[i], static_cast<Errc>(i), describe(static_cast<Errc>(i)).data());
}

}  // namespace

std::size_t index_of(std::string_view name, std::span<const std::string_view> names, const char* what) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  throw nb::value_error(
      fmt::format("'{}' is no {}; there are: {}", name, what, fmt::join(names, ", ")).c_str());
}

void bind_operations(nb::module_& module) {
  bind_statuses(module);

  nb::class_<Completion>(module, "Completion", "The end of an operation, or an event.")
      .def_prop_ro("kind", [](const Completion& it) { return name_of(it.operation); })
      .def_ro("status", &Completion::status)
      .def_prop_ro("peer", [](const Completion& it) { return number_of(it.peer); })
      .def_ro("size", &Completion::size, "In bytes.")
      .def_ro("tag", &Completion::tag)
      .def_prop_ro("data", [](const Completion& it) { return it.has_data ? Data(it.data) : Data(); })
      .def("__repr__", [](const Completion& it) {
        return fmt::format("<sennit.Completion of a {}, {} bytes: {}>", name_of(it.operation), it.size,
                           describe(it.status));
      });

  nb::class_<OperationObject>(
      module, "Operation",
      "Something that has been started. Wait for it or await it. It keeps its buffers alive "
      "until it ends, even if it is dropped.")
      .def("wait", wait_for, "timeout"_a = nb::none(),
           "Returns its completion, or raises its failure. After a timeout or Ctrl-C, the operation goes on.")
      .def(
          "done",
          [](const OperationObject& it, Timeout timeout) {
            return it.session().wait(*it.pending, duration_of(timeout));
          },
          "timeout"_a.none() = 0.0, "Whether it has ended, or does within the timeout.")
      .def(
          "cancel", [](const OperationObject& it) { return it.session().cancel(*it.pending); },
          "Ends it at once. Returns False if it had ended already.")
      .def("add_done_callback", add_done_callback, "callback"_a,
           "Has the endpoint's dispatcher thread call callback(operation) when it ends, or calls it now if "
           "it has.")
      .def("__await__", [](nb::pointer_and_handle<OperationObject> self) {
        return nb::module_::import_("sennit._dispatch").attr("awaited")(self.h).attr("__await__")();
      });
}

}  // namespace sennit::python

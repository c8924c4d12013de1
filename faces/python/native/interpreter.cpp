#include "interpreter.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <unistd.h>

#include <cmath>

namespace sennit::python {

Duration duration_of(Timeout seconds) {
  constexpr double a_century = 3.2e9;
  if (!seconds || *seconds > a_century) return forever;
  if (std::isnan(*seconds) || *seconds < 0)
    throw nb::value_error("a timeout is a number of seconds from 0, or None");
  return std::chrono::ceil<Duration>(std::chrono::duration<double>(*seconds));
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void fail(const Status& status, Peer peer) {
  // A message can quote a setting or a host's name, which need not be UTF-8.
  const std::string_view message = status.message();
  const auto text = nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
  const nb::object error =
      nb::module_::import_("sennit._errors")
          .attr("error_for")(status.code(), text,
                             peer != any_peer ? nb::cast(static_cast<std::uint32_t>(peer)) : nb::none());
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

/// Before 3.14, Python ends a daemon thread that asks for the lock during finalization, by unwinding its
/// stack. That would abort the process at the first noexcept frame, so the thread stops here, as it does
/// from 3.14 on.
[[gnu::noinline]] void take_gil(PyThreadState* thread) {
  const auto stop = [](PyThreadState*) {
    for (;;) pause();
  };
  std::unique_ptr<PyThreadState, decltype(stop)> unwinding(thread, stop);
  PyEval_RestoreThread(thread);
  [[maybe_unused]] const PyThreadState* running = unwinding.release();
}

}  // namespace sennit::python

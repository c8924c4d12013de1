#pragma once

// What the bindings need of the interpreter: its lock, its signals and its exceptions.

#include <nanobind/nanobind.h>

#include <optional>

#include "sennit/sennit.hpp"

namespace sennit::python {

namespace nb = nanobind;

/// In seconds, as Python's own timeouts are.
using Timeout = std::optional<double>;
Duration duration_of(Timeout seconds);

/// How long a wait goes on before it lets Python run its signal handlers.
inline constexpr Duration signal_interval = std::chrono::milliseconds(50);
/// Throws what a handler has raised, such as KeyboardInterrupt.
void check_signals();

/// Raises the package's exception for that status.
[[noreturn]] void fail(const Status& status, Peer peer = any_peer);
inline void check(const Status& status) {
  if (!status) fail(status);
}
template <typename T>
T checked(Result<T> result) {
  if (!result) fail(result.status());
  return std::move(*result);
}

void take_gil(PyThreadState* thread);

template <typename Work>
auto without_gil(Work work) {
  const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> released(PyEval_SaveThread(), take_gil);
  return work();
}

}  // namespace sennit::python

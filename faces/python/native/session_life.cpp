// Opening and closing a session, and what becomes of it at a fork and at the interpreter's exit.

#include <pthread.h>

#include <future>

#include "session.hpp"

namespace sennit::python {
namespace {

unsigned forks = 0;

/// Never destroyed, since a daemon thread may outlive the destructors of globals.
std::vector<std::weak_ptr<Session>>& all_sessions() {
  static auto& sessions = *new std::vector<std::weak_ptr<Session>>;
  return sessions;
}

}  // namespace

unsigned Session::forks_so_far() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

bool Session::in_forked_child() const { return forks_ != forks; }

std::shared_ptr<Session> Session::open(const EndpointOptions& options) {
  // A child's copy has locks and waiters that are the parent's threads', so it is never destroyed.
  std::shared_ptr<Session> session(new Session(checked(without_gil([&] { return Endpoint::open(options); }))),
                                   [](const Session* it) {
                                     if (!it->in_forked_child()) delete it;
                                   });
  std::erase_if(all_sessions(), [](const auto& each) { return each.expired(); });
  all_sessions().push_back(session);
  return session;
}

void Session::close_all(bool aborting) {
  std::exception_ptr interruption;
  while (!all_sessions().empty()) {
    const std::shared_ptr<Session> session = all_sessions().back().lock();
    all_sessions().pop_back();
    try {
      if (session != nullptr) (void)session->close({}, aborting || interruption != nullptr);
    } catch (const nb::python_error&) {
      interruption = std::current_exception();
    }
  }
  if (interruption != nullptr) std::rethrow_exception(interruption);
}

CloseReport Session::close(std::optional<Duration> timeout, bool aborting) {
  if (in_forked_child()) return {};
  closing_ = true;
  CloseReport report;
  std::exception_ptr interruption;
  try {
    // Only a thread that is free can notice a signal.
    std::future<CloseReport> closing;
    if (!aborting)
      closing = std::async(std::launch::async,
                           [&] { return timeout ? endpoint_.close(*timeout) : endpoint_.close(); });
    while (!aborting &&
           without_gil([&] { return closing.wait_for(signal_interval); }) != std::future_status::ready) {
      if (PyErr_CheckSignals() == 0) continue;
      interruption = std::make_exception_ptr(nb::python_error());
      without_gil([&] { endpoint_.abort(); });
      aborting = true;
    }
    if (closing.valid()) report = closing.get();
  } catch (const std::exception&) {
    interruption = std::current_exception();  // There is no thread or memory to be had.
  }
  without_gil([&] { endpoint_.abort(); });  // After a close, this does nothing.
  finish_close();
  if (interruption != nullptr) std::rethrow_exception(interruption);
  return report;
}

void Session::finish_close() {
  without_gil([&] {
    Lock lock(mutex_);
    do {
      led_.wait(lock, [&] { return !leading_; });
    } while (lead(lock, Duration::zero()));
    for (; !event_waiters_.empty(); event_waiters_.pop_front())
      end(*event_waiters_.front(), {.status = Errc::cancelled});
    closed_ = true;
    work_.notify_one();
    led_.notify_all();
  });
  settle();
  std::exchange(handlers_, {});
}

Owner::~Owner() {
  if (session_->closed()) return;
  const nb::error_scope propagating;
  try {
    (void)session_->close({}, false);
  } catch (const nb::python_error& error) {
    // A destructor cannot raise, so Ctrl-C is delivered again.
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  } catch (const std::exception& error) {
    log(LogLevel::warn, error.what());
  }
}

}  // namespace sennit::python

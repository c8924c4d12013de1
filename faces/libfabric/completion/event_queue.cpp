#include "completion/event_queue.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "completion/waitable.hpp"

namespace sennit::provider {

int EventQueue::open(fid_fabric* /*fabric*/, fi_eq_attr* attributes, fid_eq** queue, void* context) try {
  if (const int error = check_wait_object(attributes != nullptr ? attributes->wait_obj : FI_WAIT_NONE))
    return error;
  std::unique_ptr<EventQueue> it(new EventQueue(context));
  it->ready_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (it->ready_ < 0) return no_descriptor();
  *queue = it.release();
  return 0;
} catch (const std::bad_alloc&) {
  return -FI_ENOMEM;
}

EventQueue::EventQueue(void* context) : Object(context) {
  static fi_ops_eq table{
      .size = sizeof table,
      .read = method<&EventQueue::read>,
      .readerr = [](fid_eq*, fi_eq_err_entry*, std::uint64_t) -> ssize_t { return -FI_EAGAIN; },
      .write = method<&EventQueue::write>,
      .sread = method<&EventQueue::wait>,
      .strerror = explain};
  ops = &table;
}

EventQueue::~EventQueue() {
  if (ready_ >= 0) ::close(ready_);
}

int EventQueue::control(int command, void* argument) {
  if (command == FI_GETWAITOBJ) *static_cast<fi_wait_obj*>(argument) = FI_WAIT_FD;
  if (command == FI_GETWAIT) *static_cast<int*>(argument) = ready_;
  return command == FI_GETWAITOBJ || command == FI_GETWAIT ? 0 : -FI_ENOSYS;
}

bool EventQueue::arm() {
  const std::lock_guard lock(events_mutex_);
  return events_.empty();
}

ssize_t EventQueue::read(std::uint32_t* kind, void* buffer, std::size_t size, std::uint64_t flags) {
  const std::lock_guard lock(events_mutex_);
  if (events_.empty()) return -FI_EAGAIN;
  const Event& event = events_.front();
  if (size < event.bytes.size()) return -FI_ETOOSMALL;
  if (kind != nullptr) *kind = event.kind;
  size = event.bytes.copy(static_cast<char*>(buffer), size);
  if ((flags & FI_PEEK) == 0) events_.pop_front();
  if (eventfd_t ignored = 0; events_.empty()) eventfd_read(ready_, &ignored);
  return static_cast<ssize_t>(size);
}

ssize_t EventQueue::write(std::uint32_t kind, const void* buffer, std::size_t size, std::uint64_t /*flags*/) {
  const std::lock_guard lock(events_mutex_);
  if (events_.size() == max_outstanding_sends) return -FI_EAGAIN;
  events_.push_back({kind, {static_cast<const char*>(buffer), size}});
  eventfd_write(ready_, 1);
  return static_cast<ssize_t>(size);
}

ssize_t EventQueue::wait(std::uint32_t* kind, void* buffer, std::size_t size, int timeout,
                         std::uint64_t flags) {
  for (const auto start = std::chrono::steady_clock::now();;) {
    const ssize_t result = read(kind, buffer, size, flags);
    const std::chrono::milliseconds left = time_left(start, timeout);
    if (result != -FI_EAGAIN || left.count() <= 0) return result;
    pollfd ready{ready_, POLLIN, 0};
    poll(&ready, 1, static_cast<int>(left.count()));
  }
}

}  // namespace sennit::provider

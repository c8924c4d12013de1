#include "completion/waitable.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <system_error>
#include <thread>

#include "endpoint.hpp"

namespace sennit::provider {
namespace {

using namespace std::chrono_literals;

int watch(int set, int fd) {
  epoll_event event{.events = EPOLLIN, .data = {}};
  if (set >= 0 && fd >= 0 && (epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0 || errno == EEXIST)) return 0;
  return no_descriptor();
}

}  // namespace

int check_wait_object(fi_wait_obj kind) {
  if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD || kind == FI_WAIT_YIELD) return 0;
  return refuse(FI_ENOSYS, "wait_obj {} is not supported; use FI_WAIT_UNSPEC or FI_WAIT_FD",
                static_cast<int>(kind));
}

int no_descriptor() {
  const int error = errno;
  return refuse(error, "cannot make a descriptor to wait on: {}", std::generic_category().message(error));
}

std::chrono::milliseconds time_left(std::chrono::steady_clock::time_point start, int timeout) {
  if (timeout < 0) return 1h;
  return std::chrono::ceil<std::chrono::milliseconds>(start + timeout * 1ms -
                                                      std::chrono::steady_clock::now());
}

Waitable::~Waitable() {
  for (const int fd : {set_, bell_}) {
    if (fd >= 0) close(fd);
  }
}

int Waitable::open(fi_wait_obj kind) {
  if (const int error = check_wait_object(kind)) return error;
  kind_ = kind;
  including_ = kind == FI_WAIT_FD;
  return kind == FI_WAIT_NONE ? 0 : create_descriptors();
}

int Waitable::create_descriptors() {
  if (set_ < 0) set_ = epoll_create1(EPOLL_CLOEXEC);
  if (bell_ < 0) bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return watch(set_, bell_);
}

int Waitable::include(Endpoint& endpoint) {
  if (!including_) return 0;
  const Result<int> descriptor = endpoint.core().descriptor();
  if (!descriptor)
    return refuse(error_of(descriptor.status().code()), "cannot wait: {}", descriptor.status().message());
  ring();  // A sleeper has yet to arm it.
  return watch(set_, *descriptor);
}

void Waitable::exclude(Endpoint& endpoint) const {
  if (!including_) return;
  if (const Result<int> descriptor = endpoint.core().descriptor())
    epoll_ctl(set_, EPOLL_CTL_DEL, *descriptor, nullptr);
}

int Waitable::include_all() {
  if (including_) return 0;
  int error = create_descriptors();
  including_ = true;
  for (Endpoint* endpoint : endpoints.all()) {
    if (error == 0 && endpoint->enabled()) error = include(*endpoint);
  }
  including_ = error == 0;
  return error;
}

int Waitable::control(int command, void* argument) {
  const bool has_descriptor = kind_ == FI_WAIT_FD || kind_ == FI_WAIT_UNSPEC;
  if (command == FI_GETWAITOBJ) {
    *static_cast<fi_wait_obj*>(argument) = has_descriptor ? FI_WAIT_FD : kind_;
    return 0;
  }
  if (command != FI_GETWAIT) return -FI_ENOSYS;
  if (!has_descriptor)
    return refuse(FI_ENODATA, "FI_GETWAIT needs an object that was opened with FI_WAIT_FD");
  *static_cast<int*>(argument) = set_;
  return include_all();
}

bool Waitable::arm() {
  if (include_all() != 0) return false;
  eventfd_t ignored = 0;
  eventfd_read(bell_, &ignored);
  armed_ = std::ranges::all_of(endpoints.all(), &Endpoint::arm) && !has_news();
  return armed_;
}

void Waitable::ring_now() const {
  if (bell_ >= 0) eventfd_write(bell_, 1);
}

template <typename Action>
void Waitable::released(Action action) {
  if (held_ != nullptr) held_->unlock();
  action();
  if (held_ != nullptr) held_->lock();
}

int Waitable::pause(std::chrono::steady_clock::time_point start, int timeout) {
  const std::chrono::milliseconds left = time_left(start, timeout);
  if (left <= 0ms) return -FI_ETIMEDOUT;
  if (std::chrono::steady_clock::now() - start < 50us || kind_ == FI_WAIT_YIELD) {
    if (held_ != nullptr) released(std::this_thread::yield);
  } else if (has_sleeper_) {
    woken_.wait_for(*held_, left);
  } else if (const int error = include_all()) {
    return error;
  } else if (arm()) {
    has_sleeper_ = true;
    pollfd ready{set_, POLLIN, 0};
    released([&] { poll(&ready, 1, static_cast<int>(left.count())); });
    has_sleeper_ = armed_ = false;
    woken_.notify_all();
  } else if (held_ != nullptr) {
    released(std::this_thread::yield);
  }
  return 0;
}

}  // namespace sennit::provider

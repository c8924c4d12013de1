#include "event_queue.hpp"

#include <poll.h>

namespace sennit::provider {

int EventQueue::open(fid_fabric* /*fabric*/, fi_eq_attr* attributes, fid_eq** queue, void* context) {
  if (attributes != nullptr && (attributes->flags & FI_WRITE) != 0)
    return refuse(FI_ENOSYS, "fi_eq_open: FI_WRITE is not supported");
  *queue = new (std::nothrow) EventQueue(context);
  return *queue != nullptr ? 0 : -FI_ENOMEM;
}

EventQueue::EventQueue(void* context) : Object(context) {
  static fi_ops_eq table{
      .size = sizeof table,
      .read = [](fid_eq*, std::uint32_t*, void*, std::size_t, std::uint64_t) -> ssize_t {
        return -FI_EAGAIN;
      },
      .readerr = [](fid_eq*, fi_eq_err_entry*, std::uint64_t) -> ssize_t { return -FI_EAGAIN; },
      .write = unsupported,
      .sread = [](fid_eq*, std::uint32_t*, void*, std::size_t, int timeout, std::uint64_t) -> ssize_t {
        poll(nullptr, 0, timeout);
        return -FI_EAGAIN;
      },
      .strerror = explain};
  ops = &table;
}

}  // namespace sennit::provider

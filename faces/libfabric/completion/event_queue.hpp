#pragma once

#include <rdma/fi_eq.h>

#include <deque>

#include "provider.hpp"

namespace sennit::provider {

/// Every control call here is synchronous, so it holds only what the user writes to it. Any thread may call
/// it.
class EventQueue final : public Object<EventQueue, fid_eq, FI_CLASS_EQ> {
 public:
  static int open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** queue, void* context);
  ~EventQueue();

  int control(int command, void* argument);
  /// fi_trywait: whether it is safe to sleep on the descriptor.
  bool arm();

 private:
  struct Event {
    std::uint32_t kind;
    std::string bytes;
  };

  explicit EventQueue(void* context);
  ssize_t read(std::uint32_t* kind, void* buffer, std::size_t size, std::uint64_t flags);
  ssize_t write(std::uint32_t kind, const void* buffer, std::size_t size, std::uint64_t flags);
  ssize_t wait(std::uint32_t* kind, void* buffer, std::size_t size, int timeout, std::uint64_t flags);

  std::mutex events_mutex_;
  std::deque<Event> events_;
  int ready_ = -1;  // Readable while there are events.
};

}  // namespace sennit::provider

#include "completion/completion_queue.hpp"

#include <cstring>

#include "endpoint.hpp"

namespace sennit::provider {
namespace {

template <typename Format>
void write(Format& to, const fi_cq_tagged_entry& from) {
  to.op_context = from.op_context;
  if constexpr (sizeof to >= sizeof(fi_cq_msg_entry)) {
    to.flags = from.flags;
    to.len = from.len;
  }
  if constexpr (sizeof to >= sizeof(fi_cq_data_entry)) {
    to.buf = from.buf;
    to.data = from.data;
  }
  if constexpr (sizeof to >= sizeof(fi_cq_tagged_entry)) to.tag = from.tag;
}

}  // namespace

template <typename Format>
fi_ops_cq CompletionQueue::table{.size = sizeof(fi_ops_cq),
                                 .read = read<Format>,
                                 .readfrom = method<&CompletionQueue::read_from<Format>>,
                                 .readerr = method<&CompletionQueue::read_error>,
                                 .sread = method<&CompletionQueue::wait<Format>>,
                                 .sreadfrom = method<&CompletionQueue::wait_from<Format>>,
                                 .signal = method<&CompletionQueue::signal>,
                                 .strerror = explain};

CompletionQueue::CompletionQueue(std::shared_ptr<Shared> domain, fi_cq_format format, void* context)
    : Object(std::move(domain), context), Waitable(mutex()) {
  switch (format) {
    case FI_CQ_FORMAT_TAGGED: ops = &table<fi_cq_tagged_entry>; break;
    case FI_CQ_FORMAT_DATA: ops = &table<fi_cq_data_entry>; break;
    case FI_CQ_FORMAT_MSG: ops = &table<fi_cq_msg_entry>; break;
    default: ops = &table<fi_cq_entry>;
  }
}

void CompletionQueue::keep(Entry entry) {
  if (kept_.size() == kept_.capacity() && first_kept_ > kept()) {
    kept_.erase(kept_.begin(), kept_.begin() + static_cast<std::ptrdiff_t>(std::exchange(first_kept_, 0)));
  }
  kept_.push_back(std::move(entry));
  ring();
}

void CompletionQueue::drop_first() {
  if (++first_kept_ < kept_.size()) return;
  kept_.clear();
  first_kept_ = 0;
}

template <typename Format>
ssize_t CompletionQueue::read_from(void* buffer, std::size_t count, fi_addr_t* sources) {
  auto* const entries = static_cast<Format*>(buffer);
  std::size_t filled = 0;
  // One that is read with a count of 0 is being asked for progress.
  if (kept_.empty() || count == 0) [[likely]] {
    for (Endpoint* endpoint : endpoints.all()) {
      for (const Completion& done : endpoint->poll(count - filled)) {
        if (done.status == Errc::ok && filled < count && kept_.empty() && endpoint->queue_for(done) == this &&
            !endpoint->rewrites_successes()) [[likely]] {
          if (sources != nullptr) sources[filled] = endpoint->source_of(done);
          write(entries[filled++], translate(done));
        } else {
          endpoint->keep(done);
        }
      }
    }
    if (kept_.empty()) [[likely]]
      return filled > 0 ? static_cast<ssize_t>(filled) : -FI_EAGAIN;
  }
  for (; filled < count && !kept_.empty() && first().status == Errc::ok; drop_first()) {
    if (sources != nullptr) sources[filled] = first().source;
    write(entries[filled++], first().tagged);
  }
  return filled == 0 && first().status != Errc::ok ? -FI_EAVAIL : static_cast<ssize_t>(filled);
}

/// The common case: no lock, one endpoint, and nothing kept.
template <typename Format>
[[gnu::flatten]] ssize_t CompletionQueue::read(fid_cq* handle, void* buffer, std::size_t count) {
  CompletionQueue& it = of(handle);
  const std::vector<Endpoint*>& all = it.endpoints.all();
  if (it.mutex() != nullptr || all.size() != 1 || !all[0]->has_one_queue() || !it.kept_.empty() || count == 0)
      [[unlikely]] {
    return handle->ops->readfrom(handle, buffer, count, nullptr);
  }
  const std::span<const Completion> ended = all[0]->poll(count);
  if (ended.empty()) return -FI_EAGAIN;
  auto* entry = static_cast<Format*>(buffer);
  for (const Completion& done : ended) {
    if (done.status != Errc::ok) [[unlikely]]
      return it.stop_at(done, ended);
    write(*entry++, translate(done));
  }
  return std::ssize(ended);
}

/// Keeps a failure and what follows it. Returns what a read that has handed over the rest should.
[[gnu::noinline]] ssize_t CompletionQueue::stop_at(const Completion& failure,
                                                   std::span<const Completion> ended) try {
  const ssize_t filled = &failure - ended.data();
  for (const Completion& done : ended.subspan(static_cast<std::size_t>(filled)))
    endpoints.all()[0]->keep(done);
  return filled > 0 ? filled : -FI_EAVAIL;
} catch (const std::bad_alloc&) {
  return -FI_ENOMEM;
}

template <typename Format>
ssize_t CompletionQueue::wait(void* buffer, std::size_t count, const void* condition, int timeout) {
  return wait_from<Format>(buffer, count, nullptr, condition, timeout);
}

template <typename Format>
ssize_t CompletionQueue::wait_from(void* buffer, std::size_t count, fi_addr_t* sources,
                                   const void* /*condition*/, int timeout) {
  ssize_t result = 0;
  const int error = wait_until(timeout, [&] {
    return (result = read_from<Format>(buffer, count, sources)) != -FI_EAGAIN || signalled_.exchange(false);
  });
  return error == 0 || error == -FI_ETIMEDOUT ? result : error;
}

ssize_t CompletionQueue::read_error(fi_cq_err_entry* error, std::uint64_t /*flags*/) {
  if (kept_.empty() || first().status == Errc::ok) return -FI_EAGAIN;
  const Entry& entry = first();
  write(*error, entry.tagged);
  error->olen = entry.cut;
  error->err = entry.unknown != nullptr ? FI_EADDRNOTAVAIL : error_of(entry.status);
  error->prov_errno = static_cast<int>(entry.status);
  // The struct has grown twice, and the caller's is as long as the API version that it asked for.
  const bool sized = FI_VERSION_GE(shared().api_version, FI_VERSION(1, 5));
  const std::size_t room = sized ? std::exchange(error->err_data_size, 0) : 0;
  if (room == 0) error->err_data = entry.unknown != nullptr ? &last_unknown_ : nullptr;
  if (entry.unknown != nullptr) {
    const std::size_t size = room == 0 ? Address::size : std::min(room, Address::size);
    std::memcpy(error->err_data, entry.unknown->bytes().data(), size);
    if (sized) error->err_data_size = size;
  }
  if (FI_VERSION_GE(shared().api_version, FI_VERSION(1, 20))) {
    constexpr std::size_t src_addr_offset = offsetof(fi_cq_err_entry, err_data_size) + sizeof(std::size_t);
    std::memcpy(reinterpret_cast<char*>(error) + src_addr_offset, &entry.source, sizeof entry.source);
  }
  drop_first();
  return 1;
}

int CompletionQueue::signal() {
  signalled_ = true;
  ring_now();
  return 0;
}

}  // namespace sennit::provider

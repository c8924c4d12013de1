#include "link/shm/lifeline.hpp"

#include <sys/syscall.h>

#include "base/os/thread.hpp"

namespace sennit::detail::shm {

Result<std::unique_ptr<Lifeline>> Lifeline::start() {
  Result<Fd> file = create_shared_file("sennit-lifeline", page_size());
  if (!file) return file.status();
  Result<Mapping> memory = Mapping::of(*file, page_size());
  if (!memory) return memory.status();
  // Where the kernel can, it keeps one peer from telling the others that this process has died.
  seal_rights(*file, Rights::read);
  auto lifeline = std::make_unique<Lifeline>(std::move(*file), std::move(*memory));
  Result<std::thread> thread = start_thread("sennit-lifeline", [it = lifeline.get()] { it->hold(); });
  if (!thread) return thread.status();
  lifeline->thread_ = std::move(*thread);
  lifeline->held_.wait();
  if (!lifeline->robust_) return Errc::not_found;
  return lifeline;
}

Lifeline::~Lifeline() {
  released_.count_down();
  if (thread_.joinable()) thread_.join();
}

void Lifeline::hold() {
  entry_.next = &head_.list;
  head_.list.next = &entry_;
  head_.futex_offset =
      reinterpret_cast<std::intptr_t>(memory_.data()) - reinterpret_cast<std::intptr_t>(&entry_);
  reinterpret_cast<std::atomic<std::uint32_t>*>(memory_.data())
      ->store(static_cast<std::uint32_t>(thread_id()));
  robust_ = syscall(SYS_set_robust_list, &head_, sizeof head_) == 0;
  held_.count_down();
  released_.wait();
}

}  // namespace sennit::detail::shm

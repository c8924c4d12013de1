#include "link/shm/liveness_word.hpp"

#include <sys/syscall.h>

#include "base/os/thread.hpp"

namespace sennit::detail::shm {

Result<std::unique_ptr<LivenessWord>> LivenessWord::start() {
  Result<Fd> file = create_shared_file("sennit-liveness", page_size());
  if (!file) return file.status();
  Result<Mapping> memory = Mapping::of(*file, page_size());
  if (!memory) return memory.status();
  // Best effort: the seal keeps a peer from faking this process's death.
  seal_rights(*file, Rights::read);
  auto liveness = std::make_unique<LivenessWord>(std::move(*file), std::move(*memory));
  Result<std::thread> thread = start_thread("sennit-liveness", [it = liveness.get()] { it->hold(); });
  if (!thread) return thread.status();
  liveness->thread_ = std::move(*thread);
  liveness->held_.wait();
  if (!liveness->robust_) return Errc::not_found;
  return liveness;
}

LivenessWord::~LivenessWord() {
  released_.count_down();
  if (thread_.joinable()) thread_.join();
}

void LivenessWord::hold() {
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

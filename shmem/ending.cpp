#include "ending.hpp"

#include <cstdio>
#include <thread>

#include "job.hpp"
#include "launch/launcher.hpp"

namespace sennit::shmem {
namespace {

constexpr Duration ending_patience = 2s;  // With a PE that is stopped.

}  // namespace

Status Ending::start() {
  const Status set = job_.endpoint.set_handler(ending_handler, [this](const ActiveMessage& call) {
    if (!announced_) status_ = static_cast<int>(call.data.value_or(0));
    announced_ = true;
    std::fflush(nullptr);
  });
  return set ? job_.endpoint.set_handler(exit_handler, [this](const ActiveMessage&) { std::_Exit(status_); })
             : set;
}

void Ending::tell_all(HandlerId handler) {
  Counter answered;
  std::uint64_t calls = 0;
  const CallOptions options{
      .data = status_.load(), .quiet = true, .counter = &answered, .timeout = ending_patience};
  for (int pe = 0; pe < job_.size; ++pe) {
    if (pe != job_.me && job_.endpoint.call(job_.pe(pe).peer, handler, Bytes(), {}, options)) ++calls;
  }
  (void)job_.endpoint.wait(answered, calls);
}

void Ending::announce(int status) {
  std::fflush(nullptr);
  if (announced_) return;
  status_ = status;
  own_ = announced_ = true;
  tell_all(ending_handler);
}

void Ending::abort(int status) {
  // A launcher reaches every PE, without this one having to connect to them all.
  if (job_.launcher != nullptr && !announced_) {
    std::fflush(nullptr);
    job_.launcher->abort(status);
  }
  announce(status);
  if (job_.launcher != nullptr && own_) job_.launcher->abort(status_);
  if (!own_) std::this_thread::sleep_for(ending_patience);
  tell_all(exit_handler);
  std::_Exit(status_);
}

}  // namespace sennit::shmem

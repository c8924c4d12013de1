#include "engine/rma/windows.hpp"

#include "engine/rma/atomics.hpp"
#include "engine/send/order.hpp"

namespace sennit::detail {

std::byte* Windows::locate(const Channel& channel, Remote at, std::size_t size, bool reads, bool writes) {
  const auto found = channel.rma.windows.find(at.key);
  if (found == channel.rma.windows.end()) return nullptr;
  const Window& window = *found->second;
  if (window.terms.allow(at.offset, size, reads, writes) != Errc::ok || !window.is_open()) return nullptr;
  return window.view.memory.data() + (at.offset - window.terms.base);
}

/// Null unless the peer has windows, and the operation would overtake nothing that could tell.
Channel* Windows::ready(Peer peer, const RemoteOptions& options) {
  Channel* channel = core_.channels.find(peer);
  if (channel == nullptr || channel->rma.windows.empty() || channel->tx.refusal != Errc::ok || options.data ||
      core_.completions.size() >= core_.limits.sends ||
      (options.signal && !options.unordered &&
       (channel->tx.has_failure || !channel->tx.outbox[Stage::unacked].empty())) ||
      !order::may_start(*channel, {Operation::put, options.fence, options.unordered, true}))
    return nullptr;
  core_.completions.make_room();
  return channel;
}

void Windows::complete(const Channel& channel, Operation operation, std::size_t size,
                       const RemoteOptions& options) {
  core_.completions.reserve();
  core_.completions.complete({options.context, options.counter, options.quiet}, Errc::ok,
                             [&](Completion& done) {
                               done.operation = operation;
                               done.peer = channel.peer;
                               done.size = size;
                             });
}

bool Windows::put(Peer to, Remote at, std::span<const Bytes> pieces, const RemoteOptions& options) {
  const Channel* channel = ready(to, options);
  if (channel == nullptr) return false;
  const std::size_t size = total_size(pieces);
  std::byte* target = locate(*channel, at, size, false, true);
  if (target == nullptr) return false;
  if (const std::optional<Signal>& signal = options.signal) {
    std::byte* word = locate(*channel, signal->at, sizeof signal->value, false, true);
    if (word == nullptr || !is_lock_free(word, sizeof signal->value)) return false;
    gather(target, pieces);
    apply_signal(word, signal->value, signal->add);
  } else {
    pieces.size() == 1 ? copy_once(target, pieces[0]) : gather(target, pieces);
    // The completion says that the peer has the bytes, so no later load may come before them.
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  complete(*channel, Operation::put, size, options);
  return true;
}

bool Windows::get(Peer from, Remote at, std::span<const MutableBytes> pieces, const RemoteOptions& options) {
  const Channel* channel = options.signal ? nullptr : ready(from, options);
  if (channel == nullptr) return false;
  const std::size_t size = total_size(pieces);
  const std::byte* source = locate(*channel, at, size, true, false);
  if (source == nullptr) return false;
  scatter(pieces, {source, size});
  std::atomic_thread_fence(std::memory_order_acquire);
  complete(*channel, Operation::get, size, options);
  return true;
}

bool Windows::atomic(Peer peer, Remote at, const Atomic& atomic, std::size_t size,
                     const std::span<const MutableBytes>* results, const RemoteOptions& options) {
  const Channel* channel = options.signal ? nullptr : ready(peer, options);
  if (channel == nullptr) return false;
  std::byte* target = locate(*channel, at, size, results != nullptr, atomic.op != AtomicOp::read);
  if (target == nullptr || !is_lock_free(target, atomic_size(atomic.op, atomic.type))) return false;
  std::array<std::byte, max_atomic_size> old;
  apply_atomic(atomic.op, atomic.type, {target, size}, atomic.operand.data(), atomic.compare.data(),
               old.data());
  if (results != nullptr) scatter(*results, Bytes(old).first(size));
  complete(*channel, results != nullptr ? Operation::fetch_atomic : Operation::atomic, size, options);
  return true;
}

Result<Mapped> Windows::map(const Channel& channel, Key key) {
  const auto found = channel.rma.windows.find(key);
  if (found == channel.rma.windows.end() || !found->second->is_open()) return Errc::not_found;
  if (!found->second->terms.readable || !found->second->terms.writable) return Errc::access_denied;
  Mapped view = found->second->view;
  view.keeper = found->second;
  return view;
}

void Windows::add(Channel& channel, std::unique_ptr<Window> window) {
  const Key key = window->terms.key;
  if (!channel.dropped() && window->is_open()) channel.rma.windows.insert_or_assign(key, std::move(window));
}

void Windows::sweep(Channel& channel) {
  std::erase_if(channel.rma.windows, [](const auto& each) { return !each.second->is_open(); });
}

}  // namespace sennit::detail

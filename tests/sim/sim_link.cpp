#include "sim/sim_link.hpp"

#include "engine/wire.hpp"
#include "sim/heap.hpp"

namespace sennit::sim {

SimLink::Remote::Remote(Network& network, std::size_t self, std::size_t other, Peer name)
    : peer(name),
      out(network.pipe(self, other)),
      in(network.pipe(other, self)),
      nic(network, out),
      network_(network) {
  const Network::Character& it = network.character;
  traits_ = {it.eager_limit, it.shared_memory, it.shared_memory, it.shared_memory && it.prefers_pull};
  traits_.borrows = Network::resuming;
  frame_.resize(it.eager_limit + 128);
}

bool SimLink::Remote::has_room(FrameClass frame_class) const {
  const Network::Character& it = network_.character;
  return out.accepted - (it.shared_memory ? out.read : out.arrived) <
         it.send_buffer + (frame_class == FrameClass::payload ? 0 : 100);
}

std::byte* SimLink::Remote::reserve(std::size_t /*size*/, FrameClass frame_class) {
  if (has_room(frame_class)) return frame_.data();
  blocked = true;
  return nullptr;
}

void SimLink::Remote::renew_short_room() {
  short_room_ = has_room(FrameClass::payload)
                    ? network_.dice.pick<std::size_t>({0, 100, max_inject_size, max_inject_size})
                    : 0;
}

void SimLink::Remote::send_short(std::uint64_t first, std::uint64_t second, Bytes body) noexcept {
  std::ranges::copy(body, store(store(frame_.data(), first), second));
  commit(sizeof first + sizeof second + body.size(), FrameClass::payload);
  ++network_.short_sends;
}

std::size_t SimLink::Remote::send_slice(Slice slice, Bytes bytes) {
  if (reserve(0, FrameClass::payload) == nullptr) return 0;
  bytes = bytes.first(std::min(bytes.size(), network_.character.slice_limit));
  write(&slice, bytes, FrameClass::payload);
  return bytes.size();
}

std::size_t SimLink::Remote::lend_slice(Slice slice, Bytes bytes) {
  bytes = bytes.first(send_slice(slice, bytes));
  const Heap::Scope own;
  // A region may change under a get that nothing has ordered.
  if (!bytes.empty())
    lent_.push_back({loan_ = out.accepted,
                     bytes,
                     {bytes.begin(), slice.transfer == wire::reply_transfer ? bytes.begin() : bytes.end()}});
  return bytes.size();
}

/// A buffer that has gone back to its user has been overwritten.
void SimLink::Remote::release(std::uint64_t loan) noexcept {
  const Heap::Scope own;
  for (; !lent_.empty() && lent_.front().loan <= loan; lent_.pop_front()) {
    const Lent& it = lent_.front();
    const std::vector<std::byte> now(it.bytes.begin(), it.bytes.end());
    if (it.copy.empty() || it.copy == now) continue;
    fmt::print("a buffer was given back while the link still needed it\n");
    std::abort();
  }
}

void SimLink::Remote::abandon(std::uint64_t loan) noexcept {
  const Heap::Scope own;
  lent_.remove_if([&](const Lent& it) { return it.loan <= loan; });
}

void SimLink::Remote::write(const Slice* slice, Bytes body, FrameClass frame_class) {
  const Heap::Scope own;
  // The padding follows an address, which must not be one that differs from run to run.
  alignas(stream::record_alignment) static constexpr std::array<std::byte, stream::record_alignment> anchor{};
  const stream::Wrapping wrapping(slice, body.size(), 0, &anchor[network_.dice.below(anchor.size())]);
  if (out.read == out.accepted) out.bytes.clear();
  for (const Bytes piece : {wrapping.head(), body, wrapping.tail()}) {
    out.bytes.insert(out.bytes.end(), piece.begin(), piece.end());
    out.accepted += piece.size();
  }
  if (frame_class == FrameClass::payload) out.payload_end = out.accepted;
  if (traits_.arrives_on_commit && out.ended == Errc::ok) out.arrived = out.accepted;
  renew_short_room();
}

SimLink::SimLink(Network& network, std::size_t self, Notebook& notebook)
    : network_(network), self_(self), notebook_(notebook), scratch_(16 << 10) {
  dormant_ = false;
}

SimLink::Remote& SimLink::remote(std::size_t other, Peer peer) {
  const Heap::Scope own;
  return remotes_.try_emplace(other, network_, self_, other, peer).first->second;
}

std::optional<std::size_t> SimLink::process_of(Peer peer) const {
  for (const auto& [other, remote] : remotes_) {
    if (remote.peer == peer) return other;
  }
  return std::nullopt;
}

Result<Link::Route> SimLink::connect(Peer peer, const Contact& contact) {
  const std::size_t other = Network::process_at(contact);
  const bool immediate = network_.character.shared_memory;
  if (!network_.alive(other) && (immediate || network_.dice.one_in(2))) return Errc::peer_died;
  Remote& to = remote(other, peer);
  to.out.opened = true;
  to.out.announced |= immediate && to.out.ended == Errc::ok;
  return Route{&to, ""};
}

bool SimLink::look_up(Peer peer, const Contact& /*port*/) {
  lookups_.push_back(peer);
  return true;
}

void SimLink::finish_a_lookup() {
  const Peer peer = lookups_.back();
  const std::size_t other = notebook_.named.at(peer);
  const Contact contact = network_.contact(other);
  network_.alive(other) ? sink_->on_found(peer, contact, contact) : sink_->on_gone(peer, Errc::peer_died);
  std::erase(lookups_, peer);
}

Result<std::unique_ptr<Allocation>> SimLink::allocate(std::size_t /*size*/, bool /*sparse*/) {
  struct Given final : Allocation {
    explicit Given(std::byte* its) : start(its) {}
    [[nodiscard]] std::byte* data() const override { return start; }
    std::byte* start;
  };
  return std::unique_ptr<Allocation>(std::make_unique<Given>(notebook_.to_allocate));
}

void SimLink::disconnect(Peer peer, Errc fate) {
  const Heap::Scope own;
  notebook_.fates[peer] = fate;
  std::erase(lookups_, peer);
  const std::optional<std::size_t> other = process_of(peer);
  if (!other) return;
  network_.cut(self_, *other, Errc::peer_died);
  Pipe& in = network_.pipe(*other, self_);
  in.announced = false;
  in.read = in.arrived;
  remotes_.erase(*other);
}

void SimLink::accept_pending() try {
  backlogged_ = false;
  for (std::size_t other = 0; other < network_.size(); ++other) {
    Pipe& in = network_.pipe(other, self_);
    if (!in.announced || (remotes_.contains(other) && remotes_.at(other).greeted)) continue;
    if (const std::optional<Peer> peer = sink_->on_hello(network_.contact(other))) {
      remote(other, *peer).greeted = true;
    } else {
      network_.cut(self_, other, Errc::peer_unreachable);
      in.announced = false;
      in.read = in.arrived;
    }
  }
} catch (const std::bad_alloc&) {
  backlogged_ = true;
}

bool SimLink::receiving_from(Peer peer) const {
  const std::optional<std::size_t> other = process_of(peer);
  return other && remotes_.at(*other).greeted && !remotes_.at(*other).finished;
}

bool SimLink::pull(Peer peer, const RemoteBuffer& from, std::uint64_t offset, MutableBytes into) {
  const std::optional<std::size_t> other = process_of(peer);
  if (!other || !network_.alive(*other) || network_.dice.one_in(10)) return false;
  // NOLINTBEGIN(performance-no-int-to-ptr)
  if (*reinterpret_cast<const std::uint64_t*>(from.guard_address) != from.guard) return false;
  std::memcpy(into.data(), reinterpret_cast<const std::byte*>(from.address) + offset, into.size());
  // NOLINTEND(performance-no-int-to-ptr)
  return true;
}

bool SimLink::poll() {
  // After a pause, nothing that has happened is still unseen.
  const bool paused = network_.now() - std::exchange(last_poll_, network_.now()) > 25ms;
  while (!lookups_.empty() && (paused || network_.dice.one_in(4))) finish_a_lookup();
  // A failed write can tell of a peer's end before its stream has been accepted or read.
  for (auto& [other, remote] : remotes_) {
    if (remote.out.ended != Errc::ok && (paused || network_.dice.one_in(2)))
      sink_->on_gone(remote.peer, remote.out.ended);
  }
  if (paused || !network_.dice.one_in(3)) accept_pending();
  for (auto& [other, remote] : remotes_) {
    remote.nic.work(*sink_, remote.peer, paused);
    if (remote.greeted && !remote.finished && (paused || !network_.dice.one_in(3))) read(remote);
    remote.renew_short_room();
    // As an ack does, or a copy by an idle sender.
    if (remote.traits().borrows) remote.release(network_.dice.one_in(10) ? UINT64_MAX : remote.out.read);
    if (remote.blocked && remote.has_room(FrameClass::payload)) {
      remote.blocked = false;
      sink_->on_writable(remote.peer);
    }
  }
  return true;
}

void SimLink::read(Remote& remote) {
  Pipe& in = remote.in;
  Errc end = in.ended;
  try {
    while (in.read < in.arrived) {
      if (in.ended == Errc::ok && network_.dice.one_in(4)) return;
      const ReadBuffers plan = remote.reader.plan(*sink_, remote.peer, scratch_);
      const std::size_t step = network_.dice.one_in(4) ? 9 : network_.character.longest_step;
      const std::size_t size = std::min(
          {in.unread().size(), plan.direct.size() + plan.ahead.size(), 1 + network_.dice.below(step)});
      scatter(std::array{plan.direct, plan.ahead}, in.unread().first(size));
      in.read += size;
      if (!remote.reader.consume(*sink_, remote.peer, plan, size)) {
        end = Errc::protocol_error;
        break;
      }
    }
  } catch (const std::bad_alloc&) {
    end = Errc::no_resources;
  }
  if (end == Errc::ok) return;
  remote.finished = true;
  sink_->on_gone(remote.peer, end);
}

}  // namespace sennit::sim
